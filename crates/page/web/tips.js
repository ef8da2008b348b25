// What the timeline says of the place under the pointer.

import { RUNNING } from "./colours.js";
import { counted, formatNumber, formatRange, formatTime, formatWeight } from "./units.js";

/** @import { Lane, ProcessGroup } from "./lanes.js" */
/** @import { Plot } from "./plot.js" */
/** @import { Measure } from "./scene.js" */
/** @import { Samples } from "./unpack.js" */

const STATE_WORDS = ["", "Running", "Ready, without a CPU,", "Waiting", "Unknown"];
const MOST_TIP_LINES = 6;

/**
 * @param {number} rate Weight for each nanosecond.
 * @param {Measure} measure
 */
export function formatRate(rate, { isCpu, column }) {
  const cpus = formatNumber(rate, rate < 1 ? 2 : 1);
  if (isCpu) return cpus === "1" ? "1 CPU" : `${cpus} CPUs`;
  return `${formatWeight(Math.round(rate * 1e9), column)} a second`;
}

/**
 * The stretch of time around `time` in which `task` stayed in one state.
 * @param {Samples} states
 * @param {number} task
 * @param {number} time
 */
export function stateAt({ first, time: starts, duration, state, wait, weights }, task, time) {
  let at = first[task];
  while (at < first[task + 1] && starts[at] + duration[at] <= time) at++;
  // In a coarse view, a sample that does not fill its slice shares it with other states.
  if (at === first[task + 1] || starts[at] > time || weights[0][at] !== duration[at]) return null;
  // A run is cut wherever its stack changes.
  const joins = (/** @type {number} */ next) =>
    state[next - 1] === RUNNING && state[next] === RUNNING && starts[next - 1] + duration[next - 1] === starts[next];
  let last = at;
  while (at > first[task] && joins(at)) at--;
  while (last + 1 < first[task + 1] && joins(last + 1)) last++;
  return { start: starts[at], end: starts[last] + duration[last], state: state[at], wait: wait[at] };
}

/**
 * @param {Plot} plot
 * @param {number} x
 */
function momentAt(plot, x) {
  const places = Math.max(0, Math.min(9, 9 - Math.floor(Math.log10(plot.timeAt(1) - plot.timeAt(0)))));
  return `${formatNumber(plot.timeAt(x) / 1e9, places)} s`;
}

/**
 * @param {Plot} plot
 * @param {ProcessGroup[]} groups
 * @param {number} x
 */
export function describeOverview(plot, groups, x) {
  const { measure } = plot.scene;
  const rates = groups.map((group) => ({ group, rate: plot.rateAt(group.tasks, x) })).filter((it) => it.rate > 0);
  const sum = rates.reduce((total, it) => total + it.rate, 0);
  const heaviest = rates.sort((a, b) => b.rate - a.rate).slice(0, MOST_TIP_LINES);
  return [`${momentAt(plot, x)}: ${formatRate(sum, measure)}`, ...heaviest.map((it) => `${it.group.title}: ${formatRate(it.rate, measure)}`)];
}

/**
 * @param {Plot} plot
 * @param {Lane} lane
 * @param {number} x
 * @param {Samples | null} states
 */
export function describeLane(plot, lane, x, states) {
  const { measure, shared } = plot.scene;
  const time = plot.timeAt(x);
  const heading = `${lane.title} at ${momentAt(plot, x)}`;
  if (lane.type === "more") return [];
  if (lane.type === "marks") {
    const near = lane.kinds.flatMap((kind) => plot.chosenMarks(kind)).filter((it) => plot.xOf(it.start) <= x + 2 && plot.xOf(it.end) >= x - 3);
    const longest = near.sort((a, b) => b.end - b.start - (a.end - a.start)).slice(0, MOST_TIP_LINES);
    const lines = longest.map((it) => (it.end > it.start ? `${it.text} (${formatTime(it.end - it.start)})` : it.text));
    return near.length === 0 ? [] : [`${counted(near.length, "mark")} at ${momentAt(plot, x)}`, ...lines];
  }
  if (lane.type === "counter") {
    const value = lane.counter.points.findLast((point) => point.time <= time)?.last ?? 0;
    return [heading, `${formatWeight(value, { unit: lane.counter.unit, decimals: 0 })} since the trace began`];
  }
  const lines = [heading, formatRate(plot.rateAt(lane.type === "process" ? lane.group.tasks : [lane.task], x), measure)];
  const stretch = lane.type === "thread" && states && stateAt(states, lane.task, time);
  if (stretch) {
    const { reason, waker } = shared.waits[stretch.wait];
    lines.push(`${STATE_WORDS[stretch.state]} for ${formatTime(stretch.end - stretch.start)}, ${formatRange(stretch)}`);
    if (reason) lines.push(`Reason: ${reason}`);
    if (waker) lines.push(`Woken by ${waker}`);
  }
  return lines;
}
