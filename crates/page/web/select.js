// Selects samples by the rules of the tools' flags, and adds them up.

/** @import { State } from "./address.js" */
/** @import { TimeRange } from "./units.js" */
/** @import { Name, Samples, Task } from "./unpack.js" */
/** @import { View } from "./views.js" */

/**
 * Whether `wanted` is the id of the process of `task`, or its name in any letter case and with or
 * without `.exe`.
 * @param {Task} task
 * @param {string} wanted
 */
export function isCalled(task, wanted) {
  const stem = (/** @type {string} */ name) => name.trim().toLowerCase().replace(/\.exe$/, "");
  return (task.process !== "" && stem(task.process) === stem(wanted)) || (/^\d+$/.test(wanted) && task.pid === Number(wanted));
}

/**
 * @param {Task} task
 * @param {State} state
 */
export function isSelected(task, { process, thread }) {
  const hasProcess = process.length === 0 || process.some((wanted) => isCalled(task, wanted));
  return hasProcess && (thread.length === 0 || (task.tid !== null && thread.includes(task.tid)));
}

/**
 * The part of a sample's weight that falls in `range`, rounded as the tools do.
 * @param {number} weight
 * @param {number} time
 * @param {number} duration
 * @param {TimeRange} range
 */
function shareIn(weight, time, duration, { start, end }) {
  if (time >= start && time + duration < end) return weight;
  if (time >= end || time + duration <= start) return 0;
  const upTo = (/** @type {number} */ edge) =>
    (BigInt(weight) * BigInt(Math.min(Math.max(edge - time, 0), duration))) / BigInt(duration);
  return Number(upTo(end) - upTo(start));
}

/**
 * The weight of each task in `range`.
 * @param {Samples} samples
 * @param {number} column
 * @param {TimeRange} range
 */
export function weighTasks({ first, time, duration, weights }, column, range) {
  const weight = weights[column];
  const sums = new Float64Array(first.length - 1);
  for (let task = 0; task < sums.length; task++) {
    for (let at = first[task]; at < first[task + 1] && time[at] < range.end; at++) {
      sums[task] += shareIn(weight[at], time[at], duration[at], range);
    }
  }
  return sums;
}

/** @typedef {{ self: Float64Array, total: Float64Array }} Weights By node, or by name. */

/**
 * The weights of each node, from the tasks that are `chosen`.
 * @param {View} view
 * @param {number} column
 * @param {TimeRange} range
 * @param {boolean[]} chosen
 * @returns {Weights}
 */
export function weighNodes({ tree, samples }, column, range, chosen) {
  const { first, time, duration, node } = samples;
  const weight = samples.weights[column];
  const self = new Float64Array(tree.caller.length);
  for (let task = 0; task < chosen.length; task++) {
    if (!chosen[task]) continue;
    for (let at = first[task]; at < first[task + 1] && time[at] < range.end; at++) {
      const share = shareIn(weight[at], time[at], duration[at], range);
      if (share !== 0) self[node[at]] += share;
    }
  }
  const total = self.slice();
  for (let at = total.length - 1; at > 0; at--) total[tree.caller[at]] += total[at];
  return { self, total };
}

/**
 * Which of `names` match a PerfView pattern; null if it is none.
 * @param {Name[]} names
 * @param {string} pattern
 */
export function matchNames(names, pattern) {
  const tokens = new Map([["*", ".*"], ["%", "[\\w.?]*"], ["^", "^"], ["|", "|"], [";", "|"], ["{", "("], ["}", ")"]]);
  // An alternative that is still being typed would match everything.
  const trimmed = pattern.replace(/^[|;*]+|[|;*]+$/g, "");
  const translated = trimmed.replace(/[^\w\s]/g, (token) => tokens.get(token) ?? `\\${token}`);
  try {
    const regex = new RegExp(pattern.startsWith("@") ? pattern.slice(1) : translated, "i");
    return Uint8Array.from(names, (name, at) => Number(at > 0 && regex.test(name.text)));
  } catch {
    return null;
  }
}

/**
 * For each node, whether its stack has one of the names that are `lit`.
 * @param {View} view
 * @param {Uint8Array} lit
 */
export function litStacks({ tree: { caller, name } }, lit) {
  const stacks = new Uint8Array(caller.length);
  for (let at = 1; at < stacks.length; at++) stacks[at] = stacks[caller[at]] | lit[name[at]];
  return stacks;
}
