// The state of the page, which lives in the fragment of its address.

import { flagTime, parseTime } from "./units.js";

/** @import { TimeRange } from "./units.js" */

/**
 * @typedef {object} State
 * @property {string} view Empty for the first, like `value`.
 * @property {string} value
 * @property {number | null} start
 * @property {number | null} end
 * @property {string[]} process Names or ids.
 * @property {number[]} thread
 * @property {boolean} invert
 * @property {string} search
 * @property {string} function The function whose callers and callees are listed.
 * @property {string} sort The column that orders the table; empty for self.
 * @property {number[]} zoom The names, by number, from the root to the frame that fills the width.
 * @property {TimeRange | null} shown The time that the timeline is zoomed to.
 * @property {number} finding The number of the finding that led here, from 1.
 * @property {string[]} unread The parts of the address that mean nothing.
 */

/**
 * Changes the state. Small steps of one gesture `replace` each other in the browser's history, and
 * a `draft` does not enter it. A `jump` brings what is selected into view.
 * @typedef {(changes: Partial<State>, how?: "replace" | "draft" | "jump") => void} Change
 */

/** @param {string} fragment With or without its `#`. */
export function readAddress(fragment) {
  /** @type {State} */
  const state = {
    view: "", value: "", start: null, end: null, process: [], thread: [], invert: false,
    search: "", function: "", sort: "", zoom: [], shown: null, finding: 0, unread: [],
  };
  for (const part of fragment.replace(/^#/, "").split("&").filter(Boolean)) {
    const [key, ...value] = part.split("=");
    if (!readPart(state, key, decoded(value.join("=")))) state.unread.push(decoded(part));
  }
  return state;
}

/** @param {string} text */
function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    // A typed `%` stands for itself.
    return text;
  }
}

/**
 * Returns whether the part was understood.
 * @param {State} state
 * @param {string} key
 * @param {string} value
 */
function readPart(state, key, value) {
  switch (key) {
    case "view":
    case "value":
    case "search":
    case "function":
    case "sort":
      state[key] = value;
      return true;
    case "start":
    case "end":
      state[key] = parseTime(value);
      return state[key] !== null;
    case "process":
      state.process.push(value);
      return true;
    case "thread":
    case "zoom":
      if (!/^\d+(,\d+)*$/.test(value)) return false;
      state[key] = state[key].concat(value.split(",").map(Number));
      return true;
    case "invert":
      state.invert = value !== "0" && value !== "false";
      return true;
    case "finding":
      state.finding = Number(value) || 0;
      return true;
    case "shown": {
      const [start = null, end = null] = value.split(",").map(parseTime);
      if (start !== null && end !== null && start < end) state.shown = { start, end };
      return state.shown !== null;
    }
    default:
      return false;
  }
}

/** @param {State} state */
export function writeAddress(state) {
  const parts = [
    ["view", state.view],
    ["value", state.value],
    ["start", state.start === null ? "" : flagTime(state.start)],
    ["end", state.end === null ? "" : flagTime(state.end)],
    ...state.process.map((process) => ["process", process]),
    ["thread", state.thread.join()],
    ["search", state.search],
    ["function", state.function],
    ["sort", state.sort],
    ["zoom", state.zoom.join()],
    ["shown", state.shown ? `${flagTime(state.shown.start)},${flagTime(state.shown.end)}` : ""],
    ["finding", state.finding ? String(state.finding) : ""],
  ];
  const given = parts.filter(([, value]) => value !== "");
  const written = given.map(([key, value]) => `${key}=${encodeURIComponent(value).replaceAll("%2C", ",")}`);
  return `#${written.concat(state.invert ? ["invert"] : []).join("&")}`;
}
