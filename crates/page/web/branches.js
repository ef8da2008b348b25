// The tree that the flame graph shows. Only the branches that are drawn are ever made.

/** @import { Weights } from "./select.js" */
/** @import { View } from "./views.js" */

/** @typedef {{ name: number, total: number, children: () => Branch[] }} Branch Heaviest children first. */

/**
 * @param {number} name
 * @param {number} total
 * @param {() => Branch[]} grow
 * @returns {Branch}
 */
function lazyBranch(name, total, grow) {
  /** @type {Branch[] | undefined} */
  let grown;
  const heaviestFirst = () => grow().filter((child) => child.total > 0).sort((a, b) => b.total - a.total);
  return { name, total, children: () => (grown ??= heaviestFirst()) };
}

/**
 * From callers to callees.
 * @param {View} view
 * @param {Weights} nodes
 * @returns {Branch}
 */
export function callBranch(view, nodes, node = 0) {
  const { name, end } = view.tree;
  return lazyBranch(name[node], nodes.total[node], () => {
    const callees = [];
    for (let callee = node + 1; callee < end[node]; callee = end[callee]) {
      if (nodes.total[callee] !== 0) callees.push(callBranch(view, nodes, callee));
    }
    return callees;
  });
}

/**
 * From leaves to their callers.
 * @param {View} view
 * @param {Weights} nodes
 * @returns {Branch}
 */
export function invertedBranch({ tree: { name, caller } }, { self, total }) {
  /**
   * One branch for each name among `nodes`, which the stacks of these `weights` have reached.
   * @param {ArrayLike<number>} nodes
   * @param {ArrayLike<number>} weights
   * @returns {Branch[]}
   */
  function group(nodes, weights) {
    /** @type {Map<number, { sum: number, callers: number[], weights: number[] }>} */
    const groups = new Map();
    for (let at = 0; at < nodes.length; at++) {
      const node = nodes[at];
      if (node === 0 || weights[at] === 0) continue;
      let same = groups.get(name[node]);
      if (!same) groups.set(name[node], (same = { sum: 0, callers: [], weights: [] }));
      same.sum += weights[at];
      same.callers.push(caller[node]);
      same.weights.push(weights[at]);
    }
    return [...groups].map(([shared, it]) => lazyBranch(shared, it.sum, () => group(it.callers, it.weights)));
  }
  return lazyBranch(0, total[0], () => group(name.map((_, node) => node), self));
}
