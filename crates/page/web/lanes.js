// Which lanes the timeline has, in which order, and their labels.

import { markColour, processColour } from "./colours.js";
import { button, byId, element, moveWithArrows, refill } from "./dom.js";
import { ALL_TIME } from "./scene.js";
import { isCalled, weighTasks } from "./select.js";
import { counted, formatNumber, formatWeight } from "./units.js";
import { about } from "./unpack.js";

/** @import { Change } from "./address.js" */
/** @import { Scene } from "./scene.js" */
/** @import { Counter, Task } from "./unpack.js" */

/**
 * One life of a process.
 * @typedef {object} ProcessGroup
 * @property {Task} task Its first.
 * @property {string} title
 * @property {number[]} tasks
 * @property {number[]} threads Its tasks in the order in which they are listed.
 * @property {number} listed How many of them are; 0 while it is closed.
 * @property {string} colour
 */

/**
 * @typedef {{ type: "process", title: string, group: ProcessGroup }
 *   | { type: "thread", title: string, group: ProcessGroup, task: number }
 *   | { type: "counter", title: string, group: ProcessGroup, counter: Counter }
 *   | { type: "more", title: string, group: ProcessGroup }
 *   | { type: "marks", title: string, kinds: string[], isSummary: boolean }} Lane
 */

export const LANE_HEIGHT = 22;
const FIRST_THREADS = 5;
/** With no more processes than this, there is room to open the first. */
const FEW_PROCESSES = 3;

export class LaneList {
  /** @type {Lane[]} */
  lanes = [];
  /** Those that have samples, heaviest first. @type {ProcessGroup[]} */
  groups = [];
  /** @type {ProcessGroup[]} */
  #allGroups = [];
  /** By task, in the selected time. @type {Float64Array} */
  #weights = new Float64Array();
  #showsKinds = false;
  /** @type {Scene | null} */
  #scene = null;
  #change;
  #onToggle;

  /**
   * @param {Task[]} tasks
   * @param {Change} change
   * @param {() => void} onToggle
   */
  constructor(tasks, change, onToggle) {
    this.#change = change;
    this.#onToggle = onToggle;
    tasks.forEach((task, number) => {
      const last = this.#allGroups.at(-1);
      if (last?.task.process === task.process && last.task.pid === task.pid && last.task.process_start === task.process_start) {
        last.tasks.push(number);
        return;
      }
      const hasId = task.pid !== null && !task.process.endsWith(`(${task.pid})`);
      const title = hasId ? `${task.process} (${task.pid})` : task.process || "All samples";
      this.#allGroups.push({ task, title, tasks: [number], threads: [], listed: 0, colour: "" });
    });
    moveWithArrows(byId("lanes"), "button.name");
  }

  /**
   * @param {Scene} scene
   * @param {boolean} jumps Whether to open the lanes of the selection, and scroll there.
   */
  show(scene, jumps) {
    const { measure, view, range } = scene;
    if (view !== this.#scene?.view || scene.columnNumber !== this.#scene.columnNumber) this.#rank(scene);
    this.#scene = scene;
    this.#weights = weighTasks(measure.samples, measure.columnNumber, range);
    const opened = jumps ? this.#openSelection(scene) : [];
    this.#list(scene);
    refill(byId("lanes"), this.lanes.map((lane) => this.#label(lane, scene)));
    const first = this.lanes.findIndex((lane) => lane.type === "process" && opened.includes(lane.group));
    if (first >= 0) byId("lanes").scrollTop = first < 3 ? 0 : first * LANE_HEIGHT;
  }

  /**
   * The order goes by all time, so that lanes stay in place while the reader drags.
   * @param {Scene} scene
   */
  #rank({ measure, view }) {
    const weights = weighTasks(measure.samples, measure.columnNumber, ALL_TIME);
    const hasSamples = (/** @type {number} */ task) => weights[task] !== 0 || view.samples.first[task + 1] > view.samples.first[task];
    const ranked = this.#allGroups.filter((group) => group.tasks.some(hasSamples)).map((group) => ({ group, weight: sumOver(group.tasks, weights) }));
    this.groups = ranked.sort((a, b) => b.weight - a.weight).map((it) => it.group);
    // A process keeps the colour that it got in the first view.
    this.groups.forEach((group, rank) => (group.colour ||= processColour(this.#scene ? Infinity : rank)));
  }

  /** @param {Scene} scene */
  #openSelection({ state, shared: { tasks } }) {
    const finding = about.findings?.[state.finding - 1];
    const isNamed = (/** @type {number} */ task) => {
      const { tid, pid } = tasks[task];
      return tid !== null && (state.thread.includes(tid) || (finding?.tid === tid && finding.pid === pid));
    };
    const isOfInterest = (/** @type {ProcessGroup} */ group) =>
      group.tasks.some(isNamed) || state.process.some((wanted) => isCalled(group.task, wanted));
    const opened = this.groups.filter(isOfInterest);
    if (opened.length === 0 && this.groups.length <= FEW_PROCESSES) opened.push(...this.groups.slice(0, 1));
    if (opened.length > 0) this.#allGroups.forEach((group) => (group.listed = 0));
    opened.forEach((group) => this.#open(group, isNamed));
    return opened;
  }

  /**
   * @param {ProcessGroup} group
   * @param {(task: number) => boolean} comesFirst
   */
  #open(group, comesFirst = () => false) {
    const threads = group.tasks.filter((task) => this.#scene?.shared.tasks[task].thread);
    group.threads = threads.sort((a, b) => Number(comesFirst(b)) - Number(comesFirst(a)) || this.#weights[b] - this.#weights[a]);
    group.listed = Math.max(FIRST_THREADS, threads.filter(comesFirst).length);
  }

  /** @param {Scene} scene */
  #list({ shared: { tasks, marks } }) {
    /** @type {Lane[]} */
    const lanes = [];
    const kinds = Object.keys(marks.kinds);
    if (kinds.length > 0) lanes.push({ type: "marks", title: "Marks", kinds, isSummary: true });
    for (const kind of this.#showsKinds ? kinds : []) {
      const { every } = marks.kinds[kind];
      lanes.push({ type: "marks", title: every > 1 ? `${kind} (1 in ${every} shown)` : kind, kinds: [kind], isSummary: false });
    }
    for (const group of this.groups) {
      lanes.push({ type: "process", title: group.title, group });
      if (group.listed === 0) continue;
      for (const task of group.threads.slice(0, group.listed)) lanes.push({ type: "thread", title: tasks[task].thread, group, task });
      const rest = group.threads.length - group.listed;
      if (rest > 0) lanes.push({ type: "more", title: counted(rest, "more thread"), group });
      for (const counter of marks.counters) {
        if (counter.pid === group.task.pid) lanes.push({ type: "counter", title: counter.name, group, counter });
      }
    }
    this.lanes = lanes;
  }

  /**
   * @param {Lane} lane
   * @param {Scene} scene
   */
  #label(lane, scene) {
    const swatch = element("i", "");
    if (lane.type === "process") swatch.style.background = lane.group.colour;
    if (lane.type === "marks" && !lane.isSummary) swatch.style.background = markColour(lane.kinds[0]);
    const figure = element("span", "quiet", this.#figure(lane, scene));
    const name = button("name", (event) => this.choose(lane, event), swatch, element("span", "text", lane.title), figure);
    name.title = lane.title;
    name.dataset.key = lane.type === "marks" ? lane.title : `${lane.group.tasks[0]} ${lane.title}`;
    name.tabIndex = lane === this.lanes[0] ? 0 : -1;

    let fold = element("span", "fold");
    const hasThreads = lane.type === "process" && lane.group.tasks.some((task) => scene.shared.tasks[task].thread);
    if (hasThreads || (lane.type === "marks" && lane.isSummary)) {
      const isOpen = lane.type === "process" ? lane.group.listed > 0 : this.#showsKinds;
      fold = button("fold", () => this.#setOpen(lane, !isOpen));
      Object.assign(fold, { ariaExpanded: String(isOpen), ariaLabel: `Lanes of ${lane.title}`, tabIndex: -1 });
      name.addEventListener("keydown", ({ key }) => {
        if (key === "ArrowRight" || key === "ArrowLeft") this.#setOpen(lane, key === "ArrowRight");
      });
    }
    return element("div", `lane ${lane.type}${isChosen(lane, scene) ? " chosen" : ""}`, fold, name);
  }

  /**
   * @param {Lane} lane
   * @param {Scene} scene
   */
  #figure(lane, { measure, shared }) {
    if (lane.type === "marks") return formatNumber(lane.kinds.reduce((sum, kind) => sum + shared.marks.kinds[kind].count, 0));
    if (lane.type !== "process" && lane.type !== "thread") return "";
    const weight = sumOver(lane.type === "process" ? lane.group.tasks : [lane.task], this.#weights);
    // Three digits are enough to compare lanes.
    const rounded = measure.column.unit === "nanoseconds" ? Number(weight.toPrecision(3)) : weight;
    return weight === 0 ? "" : formatWeight(rounded, measure.column);
  }

  /**
   * @param {Lane} lane
   * @param {boolean} isOpen
   */
  #setOpen(lane, isOpen) {
    if (lane.type === "marks") this.#showsKinds = isOpen;
    else if (isOpen) this.#open(lane.group);
    else lane.group.listed = 0;
    this.#onToggle();
  }

  /**
   * Selects the process or thread of `lane`, or if it is selected, lets it go.
   * @param {Lane} lane
   * @param {MouseEvent} event
   */
  choose(lane, event) {
    const scene = this.#scene;
    if (!scene) return;
    const { state } = scene;
    const adds = event.ctrlKey || event.metaKey || event.shiftKey;
    if (lane.type === "marks" && lane.isSummary) this.#setOpen(lane, !this.#showsKinds);
    if (lane.type === "more") {
      lane.group.listed *= 5;
      this.#onToggle();
    }
    if (lane.type === "process" && lane.group.task.process) {
      const { task } = lane.group;
      const others = adds ? state.process.filter((wanted) => !isCalled(task, wanted)) : [];
      if (isChosen(lane, scene) && state.thread.length === 0) return this.#change({ process: others });
      if (lane.group.listed === 0 && !adds) this.#open(lane.group);
      this.#change({ process: [...others, String(task.pid ?? task.process)], thread: [], zoom: [] });
    }
    if (lane.type === "thread") {
      const { tid } = scene.shared.tasks[lane.task];
      if (tid === null) return;
      const others = adds ? state.thread.filter((other) => other !== tid) : [];
      if (isChosen(lane, scene)) return this.#change({ thread: others });
      this.#change({ ...selectionOf(lane, scene), ...(others.length > 0 && { process: [], thread: [...others, tid] }) });
    }
  }
}

/**
 * What selects just the thread of `lane`. Another process may have used the same id.
 * @param {Lane & { type: "thread" }} lane
 * @param {Scene} scene
 */
export function selectionOf(lane, { shared: { tasks } }) {
  const { tid, pid } = tasks[lane.task];
  const needsProcess = tid === null || tasks.some((other) => other.tid === tid && other.pid !== pid);
  return { thread: tid === null ? [] : [tid], process: needsProcess && pid !== null ? [String(pid)] : [], zoom: [] };
}

/**
 * @param {Lane} lane
 * @param {Scene} scene
 */
function isChosen(lane, { state, chosen }) {
  if (lane.type === "process") return state.process.some((wanted) => isCalled(lane.group.task, wanted));
  return lane.type === "thread" && state.thread.length > 0 && chosen[lane.task];
}

/**
 * @param {number[]} tasks
 * @param {Float64Array} weights
 */
function sumOver(tasks, weights) {
  return tasks.reduce((sum, task) => sum + weights[task], 0);
}
