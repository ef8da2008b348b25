// The command that gives the same result as the page shows.

import { isCalled } from "./select.js";
import { flagTime } from "./units.js";
import { about } from "./unpack.js";

/** @import { Scene } from "./scene.js" */

/** @param {string} name */
export function wasGiven(name) {
  return about.flags.some((flag) => flag.name === name);
}

/** @param {Scene} scene */
export function commandFor({ state, view, column, columnNumber, range, shared }) {
  let flags = [...about.flags];
  /**
   * Puts a flag in place of those of that name that made the page.
   * @param {string} name
   * @param {(string | null)[]} values
   */
  function set(name, ...values) {
    flags = flags.filter((flag) => flag.name !== name).concat(values.map((value) => ({ name, value })));
  }

  const isReport = about.findings !== null;
  if (isReport && view.entry.name !== "cpu") set("view", view.entry.name);
  const isDefault = isReport ? columnNumber === view.entry.default_column : view.entry.columns.length === 1;
  if (!isDefault) set("value", column.name);
  if (state.process.length > 0) {
    // A name could also stand for processes that were left out of the page.
    const tasks = shared.tasks.filter((task) => state.process.some((wanted) => isCalled(task, wanted)));
    const ids = new Set(tasks.map((task) => String(task.pid ?? task.process)));
    const wasCut = wasGiven("process") || wasGiven("command-line");
    set("children");
    set("command-line");
    set("process", ...(wasCut && ids.size > 0 ? ids : state.process));
  }
  if (state.thread.length > 0) set("thread", ...state.thread.map(String));
  const span = about.span ?? range;
  if (isFinite(range.start) && (range.start > span.start || !wasGiven("start"))) set("start", flagTime(range.start));
  if (isFinite(range.end) && (range.end < span.end || !wasGiven("end"))) set("end", flagTime(range.end));
  if (state.invert && !wasGiven("invert")) {
    set("tree", null);
    set("invert", null);
  }

  const files = about.inputs.filter((input) => input !== "stdin");
  const words = files.map((file) => quoted(file.startsWith("-") ? `./${file}` : file));
  for (const { name, value } of flags) {
    words.push(value === null ? `--${name}` : `--${name}${value.startsWith("-") ? "=" : " "}${quoted(value)}`);
  }
  return [files.length === 0 ? "… | stack-top" : "stack-top", ...words].join(" ");
}

/**
 * One word for a shell. Double quotes serve all shells, unless the word holds what they expand.
 * @param {string} word
 */
function quoted(word) {
  if (/^[\w.:=+/-]+$/.test(word)) return word;
  // In cmd, single quotes would not keep `&` from starting a command.
  if (navigator.userAgent.includes("Windows")) {
    const escaped = word.replaceAll('"', '""').replace(/[$`“”„]/g, "`$&").replace(/\\+$/, "$&$&");
    return `"${escaped}"`;
  }
  return /["$`\\!]/.test(word) ? `'${word.replaceAll("'", "'\\''")}'` : `"${word}"`;
}
