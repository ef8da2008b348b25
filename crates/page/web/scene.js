// Turns a state into all the numbers that are shown for it.

import { callBranch, invertedBranch } from "./branches.js";
import { RUNNING } from "./colours.js";
import { weighFunctions } from "./functions.js";
import { isCalled, isSelected, litStacks, matchNames, weighNodes } from "./select.js";
import { formatTime } from "./units.js";
import { about } from "./unpack.js";
import { inState, loadStored, loadView, viewEntries } from "./views.js";

/** @import { State } from "./address.js" */
/** @import { Column, TimeRange } from "./units.js" */
/** @import { Samples, Shared } from "./unpack.js" */
/** @import { View, ViewEntry } from "./views.js" */

/** @typedef {Awaited<ReturnType<typeof makeScene>>} Scene */

/**
 * What the timeline plots.
 * @typedef {object} Measure
 * @property {string} title
 * @property {Samples} samples
 * @property {number} columnNumber
 * @property {Column} column
 * @property {boolean} isCpu Its weight is time on a CPU.
 */

export const ALL_TIME = { start: -Infinity, end: Infinity };

/** @type {Map<ViewEntry, Samples>} */
const runningSamples = new Map();

/**
 * @param {State} state
 * @param {Shared} shared
 */
export async function makeScene(state, shared) {
  /** What the reader must know to take the numbers rightly. */
  const notices = state.unread.map((part) => `The address has “${part}”, which this page cannot apply.`);
  const entry = chooseEntry(state, notices);
  const columnNumber = chooseColumn(state, entry, notices);
  const range = chooseRange(state, entry, notices);
  checkTasks(state, shared, notices);

  const view = await loadView(entry);
  const chosen = shared.tasks.map((task) => isSelected(task, state));
  const nodes = weighNodes(view, columnNumber, range, chosen);
  if (nodes.self.some((weight) => weight < 0)) notices.push("The flame graph cannot show negative weights. The table has them.");

  const { names } = view.tree;
  const matches = state.search ? matchNames(names, state.search) : null;
  if (state.search && !matches) notices.push(`“${state.search}” is no pattern.`);
  const focus = names.findIndex((name, at) => at > 0 && name.text === state.function);
  const litNames = matches ?? (focus > 0 ? Uint8Array.from(names, (_, at) => Number(at === focus)) : null);
  return {
    state, shared, notices, view, columnNumber, range, chosen, nodes, matches, focus, litNames,
    column: entry.columns[columnNumber],
    total: nodes.total[0],
    functions: weighFunctions(view, nodes),
    root: state.invert ? invertedBranch(view, nodes) : callBranch(view, nodes),
    litNodes: litNames && litStacks(view, litNames),
    measure: await chooseMeasure(view, columnNumber),
  };
}

/**
 * @param {State} state
 * @param {string[]} notices
 */
function chooseEntry(state, notices) {
  const ownName = about.flags.find((flag) => flag.name === "view")?.value;
  const wanted = viewEntries.find((entry) => (entry.name || ownName) === state.view);
  const entry = wanted ?? viewEntries[0];
  if (state.view && !wanted) notices.push(`This page has no data for the view ${state.view}. It shows ${entry.title || "its profile"}.`);
  const coarser = [];
  if (entry.slice_ns) coarser.push(`times are rounded to ${formatTime(entry.slice_ns)}`);
  if (entry.is_pruned) coarser.push("the lightest calls are merged as [smaller calls]");
  if (coarser.length > 0) {
    notices.push(`This view was made coarser to keep the page small: ${coarser.join(", and ")}. No weight is lost. The command below gives full detail.`);
  }
  return entry;
}

/**
 * @param {State} state
 * @param {ViewEntry} entry
 * @param {string[]} notices
 */
function chooseColumn(state, { columns, default_column }, notices) {
  const wanted = columns.findIndex((column) => column.name.toLowerCase() === state.value.toLowerCase());
  const number = wanted < 0 ? default_column : wanted;
  if (state.value && wanted < 0) notices.push(`This view has no value ${state.value}. It shows ${columns[number].name}.`);
  if (columns[number].name === "live" && state.end !== null) {
    notices.push("This is what was allocated in the selected time and is still live at the end of the timeline. The command gives what was live at the end of the selection.");
  }
  return number;
}

/**
 * @param {State} state
 * @param {ViewEntry} entry
 * @param {string[]} notices
 * @returns {TimeRange}
 */
function chooseRange(state, { slice_ns: slice }, notices) {
  const start = state.start ?? -Infinity;
  const end = state.end ?? Infinity;
  if (!about.span && (state.start !== null || state.end !== null)) {
    notices.push("This profile has no times, so all of it is shown.");
    return ALL_TIME;
  }
  if (start >= end) {
    notices.push("The start must be before the end, so all time is shown.");
    return ALL_TIME;
  }
  // Only between the edges of slices are the totals of a coarse view exact.
  return slice ? { start: Math.floor(start / slice) * slice, end: Math.ceil(end / slice) * slice } : { start, end };
}

/**
 * @param {State} state
 * @param {Shared} shared
 * @param {string[]} notices
 */
function checkTasks(state, { tasks }, notices) {
  for (const wanted of state.process) {
    if (!tasks.some((task) => isCalled(task, wanted))) notices.push(`This page has no process ${wanted}.`);
  }
  for (const tid of state.thread) {
    if (!tasks.some((task) => task.tid === tid)) notices.push(`This page has no thread ${tid}.`);
  }
}

/**
 * A plot of waiting time would be flat, so the views of whole threads plot the CPU.
 * @param {View} view
 * @param {number} columnNumber
 * @returns {Promise<Measure>}
 */
async function chooseMeasure({ entry, samples }, columnNumber) {
  const cpu = viewEntries.find((it) => it.name === "cpu");
  const cpuTime = cpu?.columns.findIndex((it) => it.name === "cpu" && it.unit === "nanoseconds") ?? -1;
  const plotsCpu = entry === cpu || (entry.states.includes(RUNNING) && entry.name !== "ready");
  if (plotsCpu && cpu && cpuTime >= 0) {
    const column = cpu.columns[cpuTime];
    return { title: "CPU", samples: (await loadView(cpu)).samples, columnNumber: cpuTime, column, isCpu: true };
  }
  const column = entry.columns[columnNumber];
  if (plotsCpu && entry !== cpu) {
    const running = runningSamples.get(entry) ?? inState((await loadStored(entry)).samples, RUNNING);
    runningSamples.set(entry, running);
    return { title: "CPU", samples: running, columnNumber, column, isCpu: true };
  }
  return { title: entry.title || column.name, samples, columnNumber, column, isCpu: false };
}
