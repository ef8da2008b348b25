// Starts the page, and keeps the address, the state and the picture in step.

import { readAddress, writeAddress } from "./address.js";
import { byId, element, hideTip } from "./dom.js";
import { goToFinding, showFindings } from "./findings.js";
import { Flame } from "./flame.js";
import { openHelp, showHeader, showWarnings, wireFrame } from "./frame.js";
import { makeScene } from "./scene.js";
import { FunctionTable } from "./table.js";
import { Timeline } from "./timeline.js";
import { goToView, showToolbar, wireToolbar } from "./toolbar.js";
import { about, unpackShared } from "./unpack.js";
import { viewEntries } from "./views.js";

/** @import { Change } from "./address.js" */
/** @import { Shared } from "./unpack.js" */

/** If a redraw takes longer, the rest of the page follows a drag only at its end. */
const LIVE_DRAG_MS = 80;

class App {
  #state = readAddress(location.hash);
  /** Whether the next picture is to bring the selection into view. */
  #jumps = true;
  #isQueued = false;
  #lastRedrawMs = 0;
  #shared;
  #flame;
  #table;
  #timeline;

  /** @param {Shared} shared */
  constructor(shared) {
    this.#shared = shared;
    this.#flame = new Flame(this.change);
    this.#table = new FunctionTable(this.change);
    this.#timeline = about.span && new Timeline(about.span, shared.tasks, this.change);
    byId("top").hidden = !about.span;
    byId("splitter").hidden = !about.span;
    wireToolbar(this.change);
    addEventListener("hashchange", () => {
      this.#state = readAddress(location.hash);
      this.#jumps = true;
      this.redraw();
    });
    addEventListener("keydown", (event) => this.#onKey(event));
  }

  /** @type {Change} */
  change = (changes, how) => {
    if (how === "draft" && this.#lastRedrawMs > LIVE_DRAG_MS) return;
    const leavesFinding = ["start", "end", "process", "thread"].some((key) => key in changes);
    this.#state = { ...this.#state, ...(leavesFinding && { finding: 0 }), unread: [], ...changes };
    this.#jumps ||= how === "jump";
    const address = writeAddress(this.#state);
    if (how === "replace") history.replaceState(null, "", address);
    else if (how !== "draft" && address !== (location.hash || "#")) history.pushState(null, "", address);
    this.redraw();
  };

  /** Changes that come faster than they are drawn share one redraw. */
  redraw() {
    document.body.ariaBusy = "true";
    if (this.#isQueued) return;
    this.#isQueued = true;
    setTimeout(() => this.#draw().catch(showFailure));
  }

  async #draw() {
    const state = this.#state;
    const began = performance.now();
    const scene = await makeScene(state, this.#shared).finally(() => (this.#isQueued = false));
    if (state !== this.#state) return this.redraw();
    showFindings(state.finding, this.change);
    showToolbar(scene, this.change);
    showWarnings(scene.view.entry.warnings);
    this.#table.show(scene);
    this.#timeline?.show(scene, this.#jumps);
    this.#flame.show(scene);
    // The first picture of a view includes unpacking it, which says nothing of the next.
    this.#lastRedrawMs = this.#jumps ? 0 : performance.now() - began;
    this.#jumps = false;
    document.body.ariaBusy = "false";
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || byId("dialog").hasAttribute("open")) return;
    if (event.target === byId("search")) {
      if (event.key === "Enter" || event.key === "Escape") byId("search").blur();
      if (event.key === "Escape") this.change({ search: "" });
      return;
    }
    const state = this.#state;
    const view = Math.max(0, viewEntries.findIndex((entry) => entry.name === state.view));
    const findings = about.findings?.length ?? 0;
    const actions = new Map(Object.entries({
      "/": () => byId("search").focus(),
      "?": openHelp,
      i: () => byId("invert").hidden || byId("invert").click(),
      v: () => goToView(viewEntries[(view + 1) % viewEntries.length], this.change),
      V: () => goToView(viewEntries[(view || viewEntries.length) - 1], this.change),
      n: () => goToFinding((state.finding % findings) + 1, this.change),
      N: () => goToFinding(state.finding > 1 ? state.finding - 1 : findings, this.change),
      z: () => this.#timeline?.zoomIn(),
      Z: () => this.change({ shown: null }),
      Escape: () => this.#stepOut(),
    }));
    const action = actions.get(event.key);
    if (!action) return;
    event.preventDefault();
    hideTip();
    action();
  }

  #stepOut() {
    const state = this.#state;
    if (state.zoom.length > 0 || state.function) this.change({ zoom: [], function: "" });
    else if (state.search) this.change({ search: "" });
    else if (state.start !== null || state.end !== null) this.change({ start: null, end: null });
    else this.change({ process: [], thread: [], shown: null });
  }
}

/** @param {unknown} error */
function showFailure(error) {
  byId("total").textContent = "";
  byId("notices").replaceChildren(element("p", "", `This page cannot be shown. The file may be damaged, or the browser too old. ${error}`));
  document.body.ariaBusy = "false";
}

/** A trace without samples still has its report. */
function showWithoutViews() {
  wireFrame(() => {});
  showWarnings([]);
  for (const id of ["views", "toolbar", "table", "footer", "show-report"]) byId(id).hidden = true;
  const paragraphs = ["There are no samples to show.", ...about.if_empty, about.report];
  byId("flame-frame").replaceChildren(element("pre", "", paragraphs.join("\n\n")));
  document.body.ariaBusy = "false";
}

async function startPage() {
  const shared = await unpackShared();
  showHeader(shared.tasks);
  if (shared.tasks.length === 0) return showWithoutViews();
  const app = new App(shared);
  wireFrame(() => app.redraw());
}

startPage().catch(showFailure);
