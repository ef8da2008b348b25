// The weights of functions, and of one function's callers and callees. As in `stack-top`, a sample
// counts once for a row, however often its stack holds that row.

/** @import { Weights } from "./select.js" */
/** @import { View } from "./views.js" */

/**
 * Adds up nodes by the row that `rowOf` gives each: a name, or -1 for none.
 * @param {View} view
 * @param {Weights} nodes
 * @param {(node: number) => number} rowOf
 * @returns {Weights}
 */
function weighRows({ tree: { names, end } }, nodes, rowOf) {
  const self = new Float64Array(names.length);
  const total = new Float64Array(names.length);
  const countedUpTo = new Int32Array(names.length);
  for (let node = 1; node < end.length; node++) {
    if (nodes.total[node] === 0 && nodes.self[node] === 0) continue;
    const row = rowOf(node);
    if (row < 0) continue;
    self[row] += nodes.self[node];
    if (node < countedUpTo[row]) continue;
    total[row] += nodes.total[node];
    countedUpTo[row] = end[node];
  }
  return { self, total };
}

/**
 * @param {View} view
 * @param {Weights} nodes
 */
export function weighFunctions(view, nodes) {
  return weighRows(view, nodes, (node) => view.tree.name[node]);
}

/**
 * For each caller, the weight of its calls to `focus`.
 * @param {View} view
 * @param {Weights} nodes
 * @param {number} focus
 */
export function weighCallers(view, nodes, focus) {
  const { name, caller } = view.tree;
  const outerCaller = new Int32Array(name.length);
  for (let node = 1; node < name.length; node++) {
    if (name[node] !== focus) continue;
    outerCaller[node] = name[caller[node]] === focus ? outerCaller[caller[node]] : name[caller[node]];
  }
  return weighRows(view, nodes, (node) => (name[node] === focus ? outerCaller[node] : -1));
}

/**
 * For each callee, the weight of the calls that `focus` makes to it.
 * @param {View} view
 * @param {Weights} nodes
 * @param {number} focus
 */
export function weighCallees(view, nodes, focus) {
  const { name, caller } = view.tree;
  return weighRows(view, nodes, (node) => (name[caller[node]] === focus && name[node] !== focus ? name[node] : -1));
}
