// Draws the timeline's overview and lanes.

import { READY, RUNNING, WAITING, markColour, stateColour, themeColour } from "./colours.js";
import { clamp, surface } from "./dom.js";
import { LANE_HEIGHT } from "./lanes.js";
import { formatNumber } from "./units.js";
import { about } from "./unpack.js";

/** @import { Surface } from "./dom.js" */
/** @import { Lane, ProcessGroup } from "./lanes.js" */
/** @import { Scene } from "./scene.js" */
/** @import { TimeRange } from "./units.js" */
/** @import { Counter, Samples } from "./unpack.js" */

/** Weight for each nanosecond, by column of pixels: of all samples, and of those that are lit. */
/** @typedef {{ all: Float64Array, lit: Float64Array | null }} Bins */

const BIN_WIDTH = 2;
const AXIS_HEIGHT = 18;
export const FINDINGS_BOTTOM = 31;

/** The pictures of one stretch of time. It keeps its sums, so dragging a range costs nothing here. */
export class Plot {
  /** @type {Map<string, Bins>} */
  #bins = new Map();
  #count;

  /**
   * @param {Scene} scene
   * @param {TimeRange} shown
   * @param {number} width
   */
  constructor(scene, shown, width) {
    this.scene = scene;
    this.shown = shown;
    this.width = width;
    this.#count = Math.max(1, Math.ceil(width / BIN_WIDTH));
  }

  /** @param {number} time */
  xOf(time) {
    return ((time - this.shown.start) / (this.shown.end - this.shown.start)) * this.width;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.shown.start + (x / this.width) * (this.shown.end - this.shown.start);
  }

  /**
   * The weight of `tasks` for each nanosecond at `x`.
   * @param {number[]} tasks
   * @param {number} x
   */
  rateAt(tasks, x) {
    return this.#binsOf(tasks).all[clamp(Math.floor(x / BIN_WIDTH), 0, this.#count - 1)];
  }

  /** @param {number[]} tasks Neighbours. */
  #binsOf(tasks) {
    const key = `${tasks[0]} ${tasks.length}`;
    const known = this.#bins.get(key);
    if (known) return known;
    const { measure, view, litNodes } = this.scene;
    const { samples } = measure;
    const weights = samples.weights[measure.columnNumber];
    const from = samples.first[tasks[0]];
    const to = samples.first[tasks[0] + tasks.length];
    // A CPU sample is an instant, and stands for the time until the next.
    const lengths = measure.isCpu && !about.views[view.entry.stored].slice_ns ? weights : samples.duration;
    const isLit = litNodes && samples === view.samples ? (/** @type {number} */ at) => litNodes[samples.node[at]] === 1 : null;
    const bins = {
      all: this.#spread(samples.time, lengths, weights, from, to, () => true),
      lit: isLit && this.#spread(samples.time, lengths, weights, from, to, isLit),
    };
    this.#bins.set(key, bins);
    return bins;
  }

  /**
   * Spreads each sample that counts evenly over the bins that it touches.
   * @param {Float64Array} times
   * @param {Float64Array} lengths
   * @param {Float64Array} weights
   * @param {number} from
   * @param {number} to
   * @param {(sample: number) => boolean} counts
   */
  #spread(times, lengths, weights, from, to, counts) {
    const bins = new Float64Array(this.#count);
    const binTime = this.timeAt(BIN_WIDTH) - this.timeAt(0);
    for (let at = from; at < to; at++) {
      const left = (times[at] - this.shown.start) / binTime;
      const right = left + lengths[at] / binTime;
      if (right < 0 || left >= bins.length || !counts(at)) continue;
      if (right <= left) bins[Math.floor(left)] += weights[at] / binTime;
      for (let bin = Math.max(0, Math.floor(left)); right > left && bin < right && bin < bins.length; bin++) {
        bins[bin] += (weights[at] / lengths[at]) * (Math.min(right, bin + 1) - Math.max(left, bin));
      }
    }
    return bins;
  }

  /**
   * Draws the axis, the findings, and all processes on top of each other. Returns the highest rate.
   * @param {ProcessGroup[]} groups
   */
  drawOverview(groups) {
    const target = surface("overview-plot");
    const { pen, height } = target;
    this.#drawTicks(target, true);
    const sum = new Float64Array(this.#count);
    const lit = new Float64Array(this.#count);
    const layers = groups.map((group) => {
      const bins = this.#binsOf(group.tasks);
      bins.all.forEach((rate, bin) => (sum[bin] += rate));
      bins.lit?.forEach((rate, bin) => (lit[bin] += rate));
      return { group, top: sum.slice(), isLit: bins.lit !== null };
    });
    const peak = Math.max(...sum);
    const room = height - (about.findings?.length ? FINDINGS_BOTTOM : AXIS_HEIGHT) - 2;
    for (const { group, top, isLit } of layers.reverse()) {
      const isDim = isLit || !group.tasks.some((task) => this.scene.chosen[task]);
      drawBars(pen, top, peak, height, room, isDim ? `color-mix(in srgb, ${group.colour} 35%, ${themeColour("back")})` : group.colour);
    }
    drawBars(pen, lit, peak, height, room, themeColour("match"));
    this.#drawFindings(pen);
    return peak;
  }

  /**
   * @param {Surface} target
   * @param {boolean} hasLabels
   */
  #drawTicks({ pen, height }, hasLabels) {
    const least = Math.max(1, this.timeAt(70) - this.timeAt(0));
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const first = Math.ceil(this.shown.start / step);
    const lineColour = themeColour("line");
    const labelColour = themeColour("quiet");
    for (let tick = 0; tick <= (this.shown.end - this.shown.start) / step; tick++) {
      const time = (first + tick) * step;
      const x = Math.round(this.xOf(time));
      pen.fillStyle = lineColour;
      pen.fillRect(x, 0, 1, height);
      const label = `${formatNumber(time / 1e9, 9)} s`;
      pen.fillStyle = labelColour;
      if (hasLabels && x + pen.measureText(label).width + 4 < this.width) pen.fillText(label, x + 4, 11);
    }
  }

  /** The findings that have a place on the axis, worst first. */
  findingBars() {
    /** @type {{ number: number, left: number, right: number }[]} */
    const bars = [];
    about.findings?.forEach(({ start_ns: start, end_ns: end, kind }, at) => {
      if (start === null || end === null || kind === "recording" || end < this.shown.start || start > this.shown.end) return;
      let left = Math.max(0, this.xOf(start));
      const right = this.xOf(end);
      // Numbers that would cover each other stand side by side.
      while (bars.some((bar) => Math.abs(bar.left - left) < 16)) left += 4;
      bars.push({ number: at + 1, left, right: Math.max(right, left + 15) });
    });
    return bars;
  }

  /** @param {CanvasRenderingContext2D} pen */
  #drawFindings(pen) {
    const bars = this.findingBars();
    pen.font = `bold ${pen.font.replace("12px", "10px")}`;
    pen.textAlign = "center";
    pen.fillStyle = themeColour("bad");
    for (const { number, left, right } of bars) {
      pen.globalAlpha = number === this.scene.state.finding ? 1 : 0.3;
      pen.fillRect(left + 2, FINDINGS_BOTTOM - 8, right - left - 2, 3);
    }
    pen.globalAlpha = 1;
    for (const { number, left } of bars) {
      pen.fillStyle = themeColour("bad");
      pen.beginPath();
      pen.roundRect(left, AXIS_HEIGHT, 15, FINDINGS_BOTTOM - AXIS_HEIGHT, 6);
      pen.fill();
      pen.fillStyle = themeColour("back");
      pen.fillText(String(number), left + 7.5, AXIS_HEIGHT + 7);
    }
  }

  /**
   * @param {Lane[]} lanes
   * @param {ProcessGroup[]} groups
   * @param {number} scrollTop
   * @param {Samples | null} states Samples that tell what each thread did.
   */
  drawLanes(lanes, groups, scrollTop, states) {
    const target = surface("lanes-plot");
    const { pen, height } = target;
    pen.globalAlpha = 0.5;
    this.#drawTicks({ ...target, height: lanes.length * LANE_HEIGHT - scrollTop }, false);
    pen.globalAlpha = 1;
    // All processes have one scale, so that they can be compared. A thread fills its lane with one CPU.
    const peak = groups.reduce((most, group) => Math.max(most, ...this.#binsOf(group.tasks).all), 0);
    const { isCpu } = this.scene.measure;
    for (let at = Math.floor(scrollTop / LANE_HEIGHT); at < lanes.length && at * LANE_HEIGHT < scrollTop + height; at++) {
      const lane = lanes[at];
      const bottom = (at + 1) * LANE_HEIGHT - scrollTop - 1;
      if (lane.type === "marks") this.#drawMarks(pen, lane.kinds, bottom);
      if (lane.type === "counter") this.#drawCounter(pen, lane.counter, lane.group, bottom);
      if (lane.type === "process") {
        this.#drawLife(pen, lane.group, bottom);
        this.#drawWeight(pen, lane.group.tasks, lane.group.colour, peak, bottom, LANE_HEIGHT - 3);
      }
      if (lane.type === "thread") {
        const strip = states ? 6 : 0;
        if (states) this.#drawStates(pen, states, lane.task, bottom);
        this.#drawWeight(pen, [lane.task], lane.group.colour, isCpu ? 1 : peak, bottom - strip, LANE_HEIGHT - 4 - strip);
      }
    }
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {number[]} tasks
   * @param {string} colour
   * @param {number} peak
   * @param {number} bottom
   * @param {number} room
   */
  #drawWeight(pen, tasks, colour, peak, bottom, room) {
    const { all, lit } = this.#binsOf(tasks);
    pen.globalAlpha = lit ? 0.35 : tasks.some((task) => this.scene.chosen[task]) ? 1 : 0.55;
    drawBars(pen, all, peak, bottom, room, colour);
    pen.globalAlpha = 1;
    if (lit) drawBars(pen, lit, peak, bottom, room, themeColour("match"));
  }

  /**
   * Tints the life of a process that started or ended in the trace.
   * @param {CanvasRenderingContext2D} pen
   * @param {ProcessGroup} group
   * @param {number} bottom
   */
  #drawLife(pen, { task, colour }, bottom) {
    if (task.process_start === null && task.process_end === null) return;
    const left = clamp(this.xOf(task.process_start ?? -Infinity), 0, this.width);
    const right = clamp(this.xOf(task.process_end ?? Infinity), 0, this.width);
    pen.fillStyle = colour;
    pen.globalAlpha = 0.12;
    pen.fillRect(left, bottom - LANE_HEIGHT + 3, right - left, LANE_HEIGHT - 3);
    pen.globalAlpha = 1;
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Samples} states
   * @param {number} task
   * @param {number} bottom
   */
  #drawStates(pen, { first, time, duration, weights, state }, task, bottom) {
    for (const drawn of [WAITING, WAITING + 1, READY, RUNNING]) {
      const shares = this.#spread(time, duration, weights[0], first[task], first[task + 1], (at) => state[at] === drawn);
      pen.fillStyle = stateColour(drawn);
      shares.forEach((share, bin) => {
        if (share <= 0) return;
        // The root makes a short run show, where the thread mostly waits.
        pen.globalAlpha = drawn === WAITING ? 1 : clamp(Math.sqrt(share), 0.2, 1);
        pen.fillRect(bin * BIN_WIDTH, bottom - 5, BIN_WIDTH, 4);
      });
    }
    pen.globalAlpha = 1;
  }

  /**
   * The marks of a kind that belong to the selected processes and threads.
   * @param {string} kind
   */
  chosenMarks(kind) {
    const { state, shared, chosen } = this.scene;
    const pids = new Set(shared.tasks.filter((_, task) => chosen[task]).map((task) => task.pid));
    return shared.marks.kinds[kind].marks.filter(
      ({ pid, tid }) => (state.process.length === 0 || pids.has(pid)) && (state.thread.length === 0 || state.thread.includes(tid ?? -1)),
    );
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {string[]} kinds
   * @param {number} bottom
   */
  #drawMarks(pen, kinds, bottom) {
    const height = (LANE_HEIGHT - 6) / kinds.length;
    kinds.forEach((kind, row) => {
      const covered = new Uint8Array(Math.ceil(this.width));
      for (const { start, end } of this.chosenMarks(kind)) {
        if (end >= this.shown.start) covered.fill(1, Math.max(0, this.xOf(start)), this.xOf(end) + 2);
      }
      pen.fillStyle = markColour(kind);
      covered.forEach((isCovered, x) => isCovered && pen.fillRect(x, bottom - LANE_HEIGHT + 4 + row * height, 1, height));
    });
  }

  /**
   * @param {CanvasRenderingContext2D} pen
   * @param {Counter} counter
   * @param {ProcessGroup} group
   * @param {number} bottom
   */
  #drawCounter(pen, { points }, { task, colour }, bottom) {
    const values = new Float64Array(this.#count);
    const binAt = (/** @type {number} */ time) => clamp(Math.floor(this.xOf(time) / BIN_WIDTH), -1, this.#count);
    for (const { time, last } of points) values.fill(last, Math.max(0, binAt(time)));
    for (const { time, highest } of points) values[binAt(time)] = Math.max(values[binAt(time)], highest);
    values.fill(0, binAt(task.process_end ?? Infinity) + 1);
    pen.globalAlpha = 0.5;
    drawBars(pen, values, Math.max(...points.map((point) => point.highest)), bottom, LANE_HEIGHT - 4, colour);
    pen.globalAlpha = 1;
  }
}

/**
 * Bars that stand on `bottom`, and reach `room` pixels at `peak`. The least weight still shows.
 * @param {CanvasRenderingContext2D} pen
 * @param {Float64Array} values
 * @param {number} peak
 * @param {number} bottom
 * @param {number} room
 * @param {string} colour
 */
function drawBars(pen, values, peak, bottom, room, colour) {
  pen.fillStyle = colour;
  pen.beginPath();
  values.forEach((value, bin) => {
    if (value > 0) pen.rect(bin * BIN_WIDTH, bottom, BIN_WIDTH, -clamp((room * value) / peak, 1, room));
  });
  pen.fill();
}
