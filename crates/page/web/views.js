// The views that the page offers. Each is unpacked when it is first needed.

import { READY, STATE_NAMES, WAITING } from "./colours.js";
import { about, unpackView } from "./unpack.js";

/** @import { Samples, StoredView, Tree } from "./unpack.js" */

/**
 * `stored` is its number in the file. If `onlyState` is not 0, it has just the samples in that state.
 * @typedef {StoredView & { stored: number, onlyState: number }} ViewEntry
 */

/**
 * `end` gives for each node the first later one that it does not call.
 * @typedef {{ entry: ViewEntry, tree: Tree & { end: Int32Array }, samples: Samples }} View
 */

const PARTS_OF_THREAD_TIME = [
  { name: "blocked", title: "Blocked time", onlyState: WAITING },
  { name: "ready", title: "Ready time", onlyState: READY },
];

/** @type {ViewEntry[]} */
export const viewEntries = about.views.flatMap((view, stored) => {
  // Transforms would have seen the leaves of thread-time, which these views lack.
  const hasParts = view.name === "thread-time" && about.findings !== null;
  const parts = PARTS_OF_THREAD_TIME.filter((part) => hasParts && view.states.includes(part.onlyState));
  return [
    { ...view, stored, onlyState: 0 },
    ...parts.map((part) => ({ ...view, ...part, stored, columns: [{ ...view.columns[0], name: part.name }] })),
  ];
});

/** @type {ReturnType<typeof unpackView>[]} */
const unpacked = [];
/** @type {Map<ViewEntry, Promise<View>>} */
const loaded = new Map();

/** @param {ViewEntry} entry */
export function loadStored(entry) {
  return (unpacked[entry.stored] ??= unpackView(entry.stored));
}

/** @param {ViewEntry} entry */
export function loadView(entry) {
  const view = loaded.get(entry) ?? loadStored(entry).then(({ tree, samples }) => {
    const own = entry.onlyState ? inState(samples, entry.onlyState) : samples;
    return withLeaves(entry, tree, own);
  });
  loaded.set(entry, view);
  return view;
}

/**
 * The samples in state `wanted`, which then have no state.
 * @param {Samples} all
 * @param {number} wanted
 * @returns {Samples}
 */
export function inState(all, wanted) {
  const kept = new Int32Array(all.state.length);
  const first = new Int32Array(all.first.length);
  let count = 0;
  for (let task = 1; task < first.length; task++) {
    for (let at = all.first[task - 1]; at < all.first[task]; at++) {
      if (all.state[at] === wanted) kept[count++] = at;
    }
    first[task] = count;
  }
  /** @type {<T extends Float64Array | Int32Array>(from: T, into: T) => T} */
  const pick = (from, into) => {
    for (let at = 0; at < count; at++) into[at] = from[kept[at]];
    return into;
  };
  return {
    first,
    time: pick(all.time, new Float64Array(count)),
    duration: pick(all.duration, new Float64Array(count)),
    node: pick(all.node, new Int32Array(count)),
    state: new Uint8Array(count),
    wait: pick(all.wait, new Int32Array(count)),
    weights: all.weights.map((column) => pick(column, new Float64Array(count))),
  };
}

/**
 * Gives each sample with a state that leaf, and each without any frame the leaf `[no stack]`.
 * @param {ViewEntry} entry
 * @param {Tree} tree
 * @param {Samples} samples
 * @returns {View}
 */
function withLeaves(entry, tree, samples) {
  const names = [...tree.names];
  const leafNames = STATE_NAMES.map((state) => {
    const text = state || "[no stack]";
    const known = names.findIndex((name) => name.text === text);
    return known > 0 ? known : names.push({ text, kind: "marker" }) - 1;
  });
  // Bit n of a node is set if it gets the leaf for state n.
  const leaves = new Uint8Array(tree.caller.length);
  for (let at = 0; at < samples.node.length; at++) leaves[samples.node[at]] |= 1 << samples.state[at];
  const isRoot = Uint8Array.from(names, (name) => Number(name.kind === "root"));
  const bitCounts = Uint8Array.from({ length: 32 }, (_, bits) => bits.toString(2).replaceAll("0", "").length);
  const moved = new Int32Array(leaves.length);
  let count = 0;
  for (let old = 0; old < leaves.length; old++) {
    if (!isRoot[tree.name[old]]) leaves[old] &= ~1;
    moved[old] = count;
    count += 1 + bitCounts[leaves[old]];
  }

  const caller = new Int32Array(count);
  const name = new Int32Array(count);
  for (let old = 0; old < leaves.length; old++) {
    let at = moved[old];
    caller[at] = moved[tree.caller[old]];
    name[at] = tree.name[old];
    for (let state = 0; leaves[old] >> state; state++) {
      if (!((leaves[old] >> state) & 1)) continue;
      caller[++at] = moved[old];
      name[at] = leafNames[state];
    }
  }
  const node = new Int32Array(samples.node.length);
  for (let at = 0; at < node.length; at++) {
    const old = samples.node[at];
    node[at] = moved[old] + bitCounts[leaves[old] & ((2 << samples.state[at]) - 1)];
  }
  return { entry, tree: { names, caller, name, end: subtreeEnds(caller) }, samples: { ...samples, node } };
}

/** @param {Int32Array} caller */
function subtreeEnds(caller) {
  const end = new Int32Array(caller.length);
  for (let at = caller.length - 1; at >= 0; at--) {
    end[at] ||= at + 1;
    end[caller[at]] ||= end[at];
  }
  return end;
}
