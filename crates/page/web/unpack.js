// Reads the data in the file. `src/pack.rs` describes how it is packed.

import { byId } from "./dom.js";

/** @import { Column, TimeRange } from "./units.js" */

/**
 * @typedef {object} About
 * @property {string | null} title
 * @property {string | null} origin The trace and its selection, which a pipe passes on too.
 * @property {string[]} inputs
 * @property {{ name: string, value: string | null }[]} flags
 * @property {Finding[] | null} findings
 * @property {string} report
 * @property {string[]} warnings
 * @property {string[]} if_empty
 * @property {TimeRange | null} span
 * @property {StoredView[]} views
 */

/**
 * @typedef {object} Finding
 * @property {string} kind
 * @property {string} summary
 * @property {number | null} pid
 * @property {number | null} tid
 * @property {number | null} start_ns
 * @property {number | null} end_ns
 * @property {string} command
 * @property {string} link
 */

/**
 * @typedef {object} StoredView
 * @property {string} name
 * @property {string} title
 * @property {Column[]} columns
 * @property {number} default_column
 * @property {number[]} states Those that its samples have.
 * @property {number | null} slice_ns
 * @property {boolean} is_pruned
 * @property {string[]} warnings
 */

/**
 * One life of a thread.
 * @typedef {object} Task
 * @property {string} process
 * @property {number | null} pid
 * @property {number | null} process_start
 * @property {number | null} process_end
 * @property {number | null} tid
 * @property {string} thread
 * @property {number | null} thread_start
 * @property {number | null} thread_end
 */

/** @typedef {{ text: string, kind: "root" | "marker" | "kernel" | "managed" | "native" }} Name */
/** @typedef {{ reason: string, waker: string }} Wait */
/** @typedef {TimeRange & { pid: number | null, tid: number | null, text: string }} Mark */
/** @typedef {{ time: number, highest: number, last: number }} CounterPoint */
/** @typedef {{ pid: number | null, name: string, unit: string, points: CounterPoint[] }} Counter */
/** @typedef {{ kinds: Record<string, { count: number, every: number, marks: Mark[] }>, counters: Counter[] }} Marks */

/**
 * Each node is followed by all that it calls. Node 0 is the empty stack.
 * @typedef {{ names: Name[], caller: Int32Array, name: Int32Array }} Tree
 */

/**
 * Samples by task and then time.
 * @typedef {object} Samples
 * @property {Int32Array} first For each task its first sample, and at the end their number.
 * @property {Float64Array} time
 * @property {Float64Array} duration
 * @property {Int32Array} node
 * @property {Uint8Array} state
 * @property {Int32Array} wait
 * @property {Float64Array[]} weights By column.
 */

/** @param {string} name */
function block(name) {
  return byId(`data-${name}`).textContent ?? "";
}

/** @type {About} */
export const about = JSON.parse(block("about"));

/** @param {string} base64 */
function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const packed = /** @type {ReadableStream} */ (new Response(bytes).body);
  return new Response(packed.pipeThrough(new DecompressionStream("deflate")));
}

/**
 * @template {Float64Array | Int32Array | Uint8Array} T
 * @param {string} base64
 * @param {new (length: number) => T} ArrayType
 */
async function unpackNumbers(base64, ArrayType) {
  const bytes = new Uint8Array(await inflate(base64).arrayBuffer());
  const count = countVarints(bytes) - 1;
  return readVarints(bytes, new ArrayType(count));
}

/** @param {Uint8Array} bytes */
function countVarints(bytes) {
  let count = bytes.length;
  for (let at = 0; at < bytes.length; at++) count -= bytes[at] >> 7;
  return count;
}

/**
 * @template {Float64Array | Int32Array | Uint8Array} T
 * @param {Uint8Array} bytes
 * @param {T} numbers
 */
function readVarints(bytes, numbers) {
  let factor = 1;
  for (let at = 0, index = -1; at < bytes.length; index++) {
    let byte = bytes[at++];
    const isNegative = byte & 1;
    // Shifts would cut the number to 32 bits.
    let number = (byte & 127) >> 1;
    for (let scale = 64; byte > 127; scale *= 128) {
      byte = bytes[at++];
      number += (byte & 127) * scale;
    }
    if (index < 0) factor = number;
    else numbers[index] = (isNegative ? -number - 1 : number) * factor;
  }
  return numbers;
}

/** What all views share. */
export async function unpackShared() {
  /** @type {[Task[], Wait[], Marks]} */
  const [tasks, waits, marks] = await Promise.all([
    inflate(block("tasks")).json(),
    inflate(block("waits")).json(),
    inflate(block("marks")).json(),
  ]);
  return { tasks, waits, marks };
}

/** @typedef {Awaited<ReturnType<typeof unpackShared>>} Shared */

/**
 * @param {number} number Among `about.views`.
 * @returns {Promise<{ tree: Tree, samples: Samples }>}
 */
export async function unpackView(number) {
  const parts = block(`view-${number}`).split(" ");
  const [names, caller, name, counts, time, duration, node, state, wait, ...weights] = await Promise.all([
    inflate(parts[0]).json(),
    unpackNumbers(parts[1], Int32Array),
    unpackNumbers(parts[2], Int32Array),
    unpackNumbers(parts[3], Int32Array),
    unpackNumbers(parts[4], Float64Array),
    unpackNumbers(parts[5], Float64Array),
    unpackNumbers(parts[6], Int32Array),
    unpackNumbers(parts[7], Uint8Array),
    unpackNumbers(parts[8], Int32Array),
    ...parts.slice(9).map((part) => unpackNumbers(part, Float64Array)),
  ]);
  const first = new Int32Array(counts.length + 1);
  counts.forEach((count, task) => (first[task + 1] = first[task] + count));
  const tree = { names, caller, name };
  const samples = { first, time, duration, node, state, wait, weights };
  undoDifferences(tree, samples, about.span?.start ?? 0);
  return { tree, samples };
}

/**
 * @param {Tree} tree
 * @param {Samples} samples
 * @param {number} origin
 */
function undoDifferences({ caller }, { time, duration, node, weights }, origin) {
  for (let at = 0; at < caller.length; at++) caller[at] = at - caller[at];
  for (let at = 1; at < node.length; at++) node[at] += node[at - 1];
  let end = 0;
  for (let at = 0; at < time.length; at++) {
    const start = end + time[at];
    end = start + duration[at];
    time[at] = origin + start;
  }
  for (const column of weights) {
    for (let at = 0; at < column.length; at++) column[at] += duration[at];
  }
}
