// The timeline: selecting and zooming with the mouse and keys, and what its tips say.

import { READY, RUNNING, WAITING, stateColour } from "./colours.js";
import { byId, clamp, element, hideTip, showTip } from "./dom.js";
import { goToFinding } from "./findings.js";
import { LANE_HEIGHT, LaneList, selectionOf } from "./lanes.js";
import { FINDINGS_BOTTOM, Plot } from "./plot.js";
import { describeLane, describeOverview, formatRate, stateAt } from "./tips.js";
import { about } from "./unpack.js";
import { loadStored, viewEntries } from "./views.js";

/** @import { Change } from "./address.js" */
/** @import { Scene } from "./scene.js" */
/** @import { TimeRange } from "./units.js" */
/** @import { Samples, Task } from "./unpack.js" */

/** A press this near to an edge of the range moves that edge, and a shorter move is a click. */
const GRIP_PIXELS = 4;
const SHORTEST_SHOWN_NS = 1000;

export class Timeline {
  /** @type {Plot | null} */
  #plot = null;
  #plotKey = "";
  /** @type {Samples | null} */
  #states = null;
  /** `anchor` is the time of the edge that stays. @type {{ x: number, anchor: number, hasMoved: boolean } | null} */
  #drag = null;
  #list;
  #span;
  #change;

  /**
   * @param {TimeRange} span
   * @param {Task[]} tasks
   * @param {Change} change
   */
  constructor(span, tasks, change) {
    this.#span = span;
    this.#change = change;
    const redraw = () => this.#plot && this.show(this.#plot.scene, false);
    this.#list = new LaneList(tasks, change, redraw);
    const pane = byId("timeline");
    new ResizeObserver(redraw).observe(pane);
    byId("lanes").addEventListener("scroll", () => this.#drawLanes());
    pane.addEventListener("pointerdown", (event) => this.#onPress(event));
    pane.addEventListener("pointermove", (event) => this.#onMove(event));
    pane.addEventListener("pointerup", (event) => this.#onRelease(event));
    pane.addEventListener("pointercancel", () => (this.#drag = null));
    pane.addEventListener("pointerleave", hideTip);
    pane.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    byId("overview-plot").addEventListener("keydown", (event) => this.#onKey(event));
    byId("zoom-in").addEventListener("click", () => this.zoomIn());
    byId("zoom-out").addEventListener("click", () => change({ shown: null }));
  }

  /**
   * @param {Scene} scene
   * @param {boolean} jumps
   */
  show(scene, jumps) {
    const { state, measure, view, range } = scene;
    const isFirst = this.#plot === null;
    const shown = state.shown ?? this.#span;
    const width = byId("overview-plot").clientWidth;
    const key = JSON.stringify([view.entry.name, measure.columnNumber, state.search, state.function, shown, width]);
    if (!this.#plot || key !== this.#plotKey) this.#plot = new Plot(scene, shown, width);
    this.#plotKey = key;
    this.#plot.scene = scene;

    this.#list.show(scene, jumps);
    // A profile with few lanes leaves the room to the flame graph.
    if (isFirst && !about.findings?.length) byId("top").style.height = `min(38vh, ${80 + this.#list.lanes.length * LANE_HEIGHT}px)`;
    const peak = this.#plot.drawOverview(this.#list.groups);
    byId("measure").textContent = measure.title;
    byId("peak").textContent = `peak ${formatRate(peak, measure)}`;
    this.#drawLanes();
    this.#drawRange(range);
    byId("zoom-out").toggleAttribute("disabled", !state.shown);
  }

  #drawLanes() {
    const { lanes, groups } = this.#list;
    this.#plot?.drawLanes(lanes, groups, byId("lanes").scrollTop, this.#states);
    const threadTime = viewEntries.find((entry) => entry.states.includes(RUNNING));
    const hasStates = threadTime !== undefined && lanes.some((lane) => lane.type === "thread");
    byId("legend").replaceChildren(...(hasStates ? stateLegend() : []));
    if (hasStates && !this.#states) {
      // The rest of the page is painted first, since this can be most of the file.
      setTimeout(async () => {
        this.#states = (await loadStored(threadTime)).samples;
        this.#drawLanes();
      }, 30);
    }
  }

  /** @param {TimeRange} range */
  #drawRange({ start, end }) {
    if (!this.#plot) return;
    const box = byId("range");
    box.hidden = !isFinite(start) && !isFinite(end);
    const left = clamp(this.#plot.xOf(start), -9, this.#plot.width + 5);
    const right = clamp(this.#plot.xOf(end), -5, this.#plot.width + 9);
    box.style.left = `${left}px`;
    box.style.width = `${right - left}px`;
  }

  /** Zooms to the selected time, or if that fills the width already or there is none, by half. */
  zoomIn() {
    if (!this.#plot) return;
    const { shown, scene } = this.#plot;
    const { start, end } = this.#within(scene.range);
    const length = shown.end - shown.start;
    const fillsWidth = (end - start) * 1.3 > length;
    this.#showAround((start + end) / 2, 0.5, fillsWidth ? length / 2 : (end - start) * 1.2);
  }

  /**
   * Shows `length` nanoseconds, with `time` at this `share` of the width.
   * @param {number} time
   * @param {number} share
   * @param {number} length
   * @param {"replace"} [how]
   */
  #showAround(time, share, length, how) {
    const kept = Math.round(Math.max(length, SHORTEST_SHOWN_NS));
    if (kept >= this.#span.end - this.#span.start) return this.#change({ shown: null }, how);
    const start = Math.round(clamp(time - share * kept, this.#span.start, this.#span.end - kept));
    this.#change({ shown: { start, end: start + kept } }, how);
  }

  /** @param {TimeRange} range */
  #within({ start, end }) {
    const shown = this.#plot?.shown ?? this.#span;
    return { start: isFinite(start) ? start : shown.start, end: isFinite(end) ? end : shown.end };
  }

  /**
   * The roundest time within a pixel of `time`, which keeps addresses and commands short.
   * @param {Plot} plot
   * @param {number} time
   */
  #rounded(plot, time) {
    const step = 10 ** Math.max(0, Math.round(Math.log10(plot.timeAt(1) - plot.timeAt(0))));
    return Math.round(time / step) * step;
  }

  /** @param {MouseEvent} event */
  #locate(event) {
    const overview = byId("overview-plot").getBoundingClientRect();
    const x = event.clientX - overview.left;
    const y = event.clientY - overview.top;
    const isInOverview = y < overview.height;
    const inLanes = event.clientY - byId("lanes").getBoundingClientRect().top + byId("lanes").scrollTop;
    const bars = y < FINDINGS_BOTTOM ? (this.#plot?.findingBars() ?? []) : [];
    return {
      x,
      isInPlot: x >= 0 && x <= overview.width,
      isInOverview,
      lane: isInOverview ? undefined : this.#list.lanes[Math.floor(inLanes / LANE_HEIGHT)],
      finding: bars.find((bar) => bar.left <= x && x <= bar.left + 15)?.number,
    };
  }

  /**
   * If `x` is on an edge of the range, the time of the other edge.
   * @param {Plot} plot
   * @param {number} x
   */
  #oppositeEdge(plot, x) {
    const { range } = plot.scene;
    if (Math.abs(plot.xOf(range.end) - x) <= GRIP_PIXELS) return this.#within(range).start;
    return Math.abs(plot.xOf(range.start) - x) <= GRIP_PIXELS ? this.#within(range).end : null;
  }

  /** @param {PointerEvent} event */
  #onPress(event) {
    const { x, isInPlot } = this.#locate(event);
    const plot = this.#plot;
    if (!plot || !isInPlot || event.button !== 0) return;
    this.#drag = { x, anchor: this.#oppositeEdge(plot, x) ?? this.#rounded(plot, plot.timeAt(x)), hasMoved: false };
    byId("timeline").setPointerCapture(event.pointerId);
  }

  /**
   * @param {Plot} plot
   * @param {number} anchor
   * @param {number} x
   */
  #dragged(plot, anchor, x) {
    const time = this.#rounded(plot, plot.timeAt(clamp(x, 0, plot.width)));
    return { start: Math.min(anchor, time), end: Math.max(anchor, time, Math.min(anchor, time) + 1) };
  }

  /** @param {PointerEvent} event */
  #onMove(event) {
    const plot = this.#plot;
    if (!plot) return;
    const { x, isInPlot, isInOverview, lane, finding } = this.#locate(event);
    if (this.#drag) {
      this.#drag.hasMoved ||= Math.abs(x - this.#drag.x) > GRIP_PIXELS;
      if (!this.#drag.hasMoved) return;
      const range = this.#dragged(plot, this.#drag.anchor, x);
      hideTip();
      this.#drawRange(range);
      return this.#change(range, "draft");
    }
    const cursor = finding ? "pointer" : this.#oppositeEdge(plot, x) === null ? "" : "ew-resize";
    for (const id of ["overview-plot", "lanes"]) byId(id).style.cursor = cursor;
    if (!isInPlot) hideTip();
    else if (finding) showTip([`Finding ${finding}`, about.findings?.[finding - 1].summary ?? ""], event);
    else if (isInOverview) showTip(describeOverview(plot, this.#list.groups, x), event);
    else showTip(lane ? describeLane(plot, lane, x, this.#states) : [], event);
  }

  /** @param {PointerEvent} event */
  #onRelease(event) {
    const drag = this.#drag;
    const plot = this.#plot;
    this.#drag = null;
    if (!drag || !plot) return;
    const { x, lane, finding } = this.#locate(event);
    if (drag.hasMoved) return this.#change(this.#dragged(plot, drag.anchor, x));
    if (finding) return goToFinding(finding, this.#change);
    if (!lane) return this.#change({ start: null, end: null });
    const stretch = lane.type === "thread" && this.#states && stateAt(this.#states, lane.task, plot.timeAt(x));
    if (!stretch) return this.#list.choose(lane, event);
    // A thread that waits has no CPU samples to show.
    const view = stretch.state !== RUNNING && plot.scene.view.entry.name === "cpu" ? { view: "thread-time", value: "" } : {};
    this.#change({ ...selectionOf(lane, plot.scene), ...view, start: stretch.start, end: stretch.end });
  }

  /** @param {WheelEvent} event */
  #onWheel(event) {
    const plot = this.#plot;
    const { x, isInPlot, isInOverview } = this.#locate(event);
    const pans = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
    if (!plot || !isInPlot || !(pans || isInOverview || event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    const length = plot.shown.end - plot.shown.start;
    if (pans) this.#showAround(plot.timeAt(event.deltaX || event.deltaY), 0, length, "replace");
    else this.#showAround(plot.timeAt(x), x / plot.width, length * 1.005 ** clamp(event.deltaY, -80, 80), "replace");
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const plot = this.#plot;
    if (!plot || (event.key !== "ArrowLeft" && event.key !== "ArrowRight")) return;
    event.preventDefault();
    const step = (plot.shown.end - plot.shown.start) / 50;
    const moved = (/** @type {number} */ time, /** @type {number} */ steps) => this.#rounded(plot, time + steps * step);
    const { range } = plot.scene;
    if (!isFinite(range.start) && !isFinite(range.end)) {
      return this.#change({ start: moved(plot.shown.start, 0), end: moved(plot.shown.start, 5) });
    }
    const { start, end } = this.#within(range);
    const direction = event.key === "ArrowLeft" ? -1 : 1;
    const next = { start: event.shiftKey ? start : moved(start, direction), end: moved(end, direction) };
    if (next.start < next.end && next.end > this.#span.start && next.start < this.#span.end) this.#change(next, "replace");
  }
}

function stateLegend() {
  return Object.entries({ running: RUNNING, ready: READY, waiting: WAITING }).flatMap(([word, state]) => {
    const swatch = element("i", "");
    swatch.style.background = stateColour(state);
    return [swatch, word];
  });
}
