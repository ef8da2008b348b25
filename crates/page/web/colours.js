// The colours of what is drawn on canvases.

/** @import { Name } from "./unpack.js" */

/** The leaves for the state of a thread, by its number in a sample. */
export const STATE_NAMES = ["", "CPU", "READY", "BLOCKED TIME", "UNKNOWN TIME"];
export const RUNNING = 1;
export const READY = 2;
export const WAITING = 3;

const PROCESS_COLOURS = ["#3b7ddd", "#e8833a", "#2fa58b", "#8f6bd6", "#d9b425", "#d9606e", "#49b3d6", "#8aab3c"];
const MARK_COLOURS = new Map([
  ["gc", "#8f6bd6"],
  ["exception", "#d9606e"],
  ["jit", "#d9b425"],
  ["disk", "#2fa58b"],
  ["hard-fault", "#e8833a"],
  ["request", "#49b3d6"],
  ["image-load", "#8b95a5"],
]);

/** The lowest hue and the range of hues. Within its range, each module has its own. */
const HUES = { kernel: [18, 28], managed: [85, 75], native: [180, 75] };

export function isDark() {
  return document.documentElement.dataset.theme === "dark";
}

/**
 * A colour of the style sheet.
 * @param {string} name
 */
export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** @param {number} rank Of the process, by weight. */
export function processColour(rank) {
  return PROCESS_COLOURS[rank] ?? "#8b95a5";
}

/** @param {string} kind */
export function markColour(kind) {
  return MARK_COLOURS.get(kind) ?? PROCESS_COLOURS[0];
}

/** @param {number} state */
export function stateColour(state) {
  return ["", "#2e9e5b", "#ee8f1f", isDark() ? "#3b4454" : "#d3d9e3", "#c98f96"][state];
}

/**
 * @param {Name} name
 * @param {"plain" | "lit" | "dim"} look
 */
export function frameColour({ text, kind }, look) {
  const dark = isDark();
  if (look === "lit") return dark ? "#a23598" : "#f3a0ea";
  const lightness = look === "dim" ? (dark ? 20 : 92) : dark ? 32 : 80;
  /** @type {(hue: number, saturation: number, shift?: number) => string} */
  const colour = (hue, saturation, shift = 0) =>
    `hsl(${hue} ${saturation * (dark ? 0.6 : 1) * (look === "dim" ? 0.5 : 1)}% ${lightness + shift}%)`;
  const strong = look === "dim" ? 0 : dark ? 3 : -10;
  if (text === STATE_NAMES[RUNNING]) return colour(142, 60, strong);
  if (text === STATE_NAMES[READY]) return colour(36, 100, strong);
  if (text === STATE_NAMES[WAITING]) return colour(220, 22, strong);
  if (kind === "root") return colour(220, 16, dark ? -5 : 6);
  if (kind === "marker") return colour(50, 55);
  const [lowest, range] = HUES[kind];
  const module = text.slice(0, text.indexOf("!") + 1) || text;
  return colour(lowest + (hashOf(module) % range), kind === "kernel" ? 85 : 60, (hashOf(text) % 5) - 2);
}

/** @param {string} text */
function hashOf(text) {
  let hash = 0;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  return hash >>> 8;
}
