// The choice of view, the selection in words, the search and the command.

import { commandFor, wasGiven } from "./command.js";
import { button, byId, element, refill } from "./dom.js";
import { isCalled } from "./select.js";
import { formatAmount, formatRange, formatShare, formatTime, formatWeight } from "./units.js";
import { about } from "./unpack.js";
import { viewEntries } from "./views.js";

/** @import { Change, State } from "./address.js" */
/** @import { Scene } from "./scene.js" */
/** @import { ViewEntry } from "./views.js" */

const searchBox = /** @type {HTMLInputElement} */ (byId("search"));
const valueBox = /** @type {HTMLSelectElement} */ (byId("value"));

/** @param {Change} change */
export function wireToolbar(change) {
  searchBox.addEventListener("input", () => change({ search: searchBox.value, function: "" }, "replace"));
  valueBox.addEventListener("change", () => change({ value: valueBox.value }));
  byId("invert").addEventListener("click", () => change({ invert: byId("invert").ariaPressed !== "true", zoom: [] }));
  byId("invert").hidden = wasGiven("invert");
  byId("views").hidden = viewEntries.length < 2;
}

/**
 * @param {ViewEntry} entry
 * @param {Change} change
 */
export function goToView(entry, change) {
  change({ view: entry.name, value: "", zoom: [], function: "" });
}

/**
 * @param {Scene} scene
 * @param {Change} change
 */
export function showToolbar(scene, change) {
  const { state, view, column, total } = scene;
  refill(byId("views"), viewEntries.map((entry) => {
    const tab = button("", () => goToView(entry, change), entry.title);
    tab.ariaPressed = String(entry === view.entry);
    tab.dataset.key = entry.name;
    return tab;
  }));
  byId("total").textContent = formatAmount(total, column);
  byId("total").dataset.weight = String(total / 10 ** column.decimals);
  valueBox.hidden = view.entry.columns.length < 2;
  valueBox.replaceChildren(...view.entry.columns.map(({ name }) => new Option(name, name, false, name === column.name)));
  refill(byId("chips"), selectionChips(scene, change));
  if (searchBox.value !== state.search) searchBox.value = state.search;
  byId("matched").textContent = matchedWeight(scene);
  byId("invert").ariaPressed = String(state.invert);
  byId("notices").replaceChildren(...scene.notices.map((notice) => element("p", "", notice)));
  byId("empty").hidden = total !== 0;
  byId("empty").textContent = `The selection has no weight in this view.${viewEntries.length > 1 ? " Try another view above." : ""}`;
  byId("command").textContent = commandFor(scene);
}

/** @param {Scene} scene */
function matchedWeight({ matches, litNodes, nodes, total, column }) {
  if (!matches || !litNodes) return "";
  const weight = nodes.self.reduce((sum, self, node) => sum + self * litNodes[node], 0);
  return weight === 0 ? "No match" : `${formatWeight(weight, column)} match (${formatShare(weight, total)})`;
}

/**
 * One button for each part of the selection, which lets that part go.
 * @param {Scene} scene
 * @param {Change} change
 */
function selectionChips({ state, range, shared, chosen }, change) {
  /** @type {HTMLElement[]} */
  const chips = [];
  /** @type {(text: string, without: Partial<State>) => void} */
  const add = (text, without) => {
    const chip = button("", () => change(without), text);
    chip.title = "Remove from the selection";
    chip.dataset.key = text;
    chips.push(chip);
  };
  if (about.span && (isFinite(range.start) || isFinite(range.end))) {
    const start = isFinite(range.start) ? range.start : about.span.start;
    const end = isFinite(range.end) ? range.end : about.span.end;
    add(`${formatRange({ start, end })} (${formatTime(Math.max(0, end - start))})`, { start: null, end: null });
  }
  for (const wanted of state.process) {
    const task = shared.tasks.find((it) => isCalled(it, wanted));
    const text = task && String(task.pid) === wanted ? `${task.process} (${wanted})` : (task?.process ?? wanted);
    add(text, { process: state.process.filter((other) => other !== wanted) });
  }
  for (const tid of state.thread) {
    const task = shared.tasks.find((it, number) => it.tid === tid && chosen[number]);
    const text = task && state.process.length === 0 ? `${task.process} ${task.thread}` : (task?.thread ?? `Thread (${tid})`);
    add(text, { thread: state.thread.filter((other) => other !== tid) });
  }
  if (chips.length > 0 || !about.span) return chips;
  return [element("span", "quiet", "Drag across the timeline to select a time, or click a process")];
}
