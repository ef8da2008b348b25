// The flame graph, with its roots on top and the heaviest frames on the left.

import { frameColour, themeColour } from "./colours.js";
import { byId, clamp, hideTip, showTip, surface } from "./dom.js";
import { formatAmount, formatShare, formatWeight, splitName } from "./units.js";

/** @import { Change } from "./address.js" */
/** @import { Branch } from "./branches.js" */
/** @import { Scene } from "./scene.js" */

/** @typedef {{ branch: Branch, parent: Box | null, depth: number, x: number, width: number }} Box */

const FRAME_HEIGHT = 18;
const NARROWEST_FRAME = 0.6;
/** Rows are laid out this far below the screen, and more as the reader scrolls. */
const ROWS_AHEAD = 150;

export class Flame {
  /** @type {Scene | null} */
  #scene = null;
  /** @type {Box[][]} */
  #rows = [];
  /** The row of the frame that is zoomed to. */
  #zoomDepth = 0;
  /** @type {Box | null} */
  #cursor = null;
  #scroller = byId("flame-scroll");
  #change;

  /** @param {Change} change */
  constructor(change) {
    this.#change = change;
    const scroller = this.#scroller;
    scroller.addEventListener("scroll", () => this.#extend());
    scroller.addEventListener("mousemove", (event) => this.#point(this.#boxAt(event), event));
    scroller.addEventListener("mouseleave", () => this.#point(null, { clientX: 0, clientY: 0 }));
    scroller.addEventListener("blur", hideTip);
    scroller.addEventListener("click", (event) => this.#zoomTo(this.#boxAt(event)));
    scroller.addEventListener("keydown", (event) => this.#onKey(event));
    new ResizeObserver(() => this.#scene && this.show(this.#scene)).observe(scroller);
  }

  /** @param {Scene} scene */
  show(scene) {
    const before = this.#scene;
    this.#scene = scene;
    const width = byId("flame").clientWidth;
    /** @type {Box} */
    let box = { branch: scene.root, parent: null, depth: 0, x: 0, width };
    this.#rows = scene.total > 0 ? [[box]] : [];
    for (const name of scene.state.zoom) {
      const branch = box.branch.children().find((child) => child.name === name);
      if (!branch) break;
      box = { branch, parent: box, depth: box.depth + 1, x: 0, width };
      this.#rows.push([box]);
    }
    this.#zoomDepth = box.depth;
    this.#cursor = this.#scroller.matches(":focus-visible") ? box : null;
    this.#extend();

    const hasOtherRoot = before?.view !== scene.view || before.state.invert !== scene.state.invert;
    if (hasOtherRoot || before.state.zoom.join() !== scene.state.zoom.join()) {
      this.#scroller.scrollTop = (this.#zoomDepth - 3) * FRAME_HEIGHT;
    } else if (before.state.function !== scene.state.function || before.state.search !== scene.state.search) {
      this.#revealLit(scene);
    }
  }

  /** Lays out the rows that have come near, and draws. */
  #extend() {
    const { scrollTop, clientHeight } = this.#scroller;
    const wanted = Math.max((scrollTop + clientHeight) / FRAME_HEIGHT, this.#zoomDepth) + ROWS_AHEAD;
    while (this.#rows.length > 0 && this.#rows.length < wanted) {
      const row = this.#rows[this.#rows.length - 1].flatMap(childBoxes);
      if (row.length === 0) break;
      this.#rows.push(row);
    }
    byId("flame-height").style.height = `${this.#rows.length * FRAME_HEIGHT + 6}px`;
    this.#draw();
  }

  #draw() {
    const { pen, height } = surface("flame");
    if (!this.#scene) return;
    const { view, matches, litNames } = this.#scene;
    const top = this.#scroller.scrollTop;
    const textColour = themeColour("text");
    const quietColour = themeColour("quiet");
    const visible = this.#rows.slice(Math.floor(top / FRAME_HEIGHT), Math.ceil((top + height) / FRAME_HEIGHT));
    for (const { branch, depth, x, width } of visible.flat()) {
      const y = 3 + depth * FRAME_HEIGHT - top;
      const name = view.tree.names[branch.name];
      const isLit = Boolean(litNames?.[branch.name]);
      const isDim = !isLit && (matches !== null || depth < this.#zoomDepth);
      pen.fillStyle = frameColour(name, isLit ? "lit" : isDim ? "dim" : "plain");
      pen.fillRect(x, y, width > 3 ? width - 1 : width * 0.8, FRAME_HEIGHT - 1);
      if (width < 26) continue;
      pen.fillStyle = isDim ? quietColour : textColour;
      const label = fittedLabel(pen, name.text, width - 8);
      pen.fillText(label, x + 4, y + FRAME_HEIGHT / 2);
      if (label === name.text && pen.measureText(label).width + 64 < width) {
        pen.globalAlpha = 0.65;
        pen.textAlign = "right";
        pen.fillText(formatShare(branch.total, this.#scene.total), x + width - 5, y + FRAME_HEIGHT / 2);
        pen.textAlign = "left";
        pen.globalAlpha = 1;
      }
    }
    if (this.#cursor) {
      const { x, depth, width } = this.#cursor;
      pen.strokeStyle = textColour;
      pen.strokeRect(x + 0.5, 3.5 + depth * FRAME_HEIGHT - top, Math.max(1, width - 2), FRAME_HEIGHT - 2);
    }
  }

  /**
   * Scrolls to the widest frame that is lit.
   * @param {Scene} scene
   */
  #revealLit({ litNames }) {
    const lit = this.#rows.flat().filter((box) => litNames?.[box.branch.name]);
    if (lit.length > 0) this.#scrollTo(lit.reduce((a, b) => (b.width > a.width ? b : a)));
  }

  /** @param {Box} box */
  #scrollTo(box) {
    const scroller = this.#scroller;
    const y = box.depth * FRAME_HEIGHT;
    const isVisible = y >= scroller.scrollTop && y + 2 * FRAME_HEIGHT <= scroller.scrollTop + scroller.clientHeight;
    if (!isVisible) scroller.scrollTop = y - scroller.clientHeight / 2;
  }

  /** @param {MouseEvent} event */
  #boxAt(event) {
    const { left, top } = byId("flame").getBoundingClientRect();
    const x = event.clientX - left;
    const row = this.#rows[Math.floor((event.clientY - top - 3 + this.#scroller.scrollTop) / FRAME_HEIGHT)];
    return row?.find((box) => box.x <= x && x < box.x + box.width) ?? null;
  }

  /**
   * @param {Box | null} box
   * @param {{ clientX: number, clientY: number }} at
   */
  #point(box, at) {
    if (box !== this.#cursor) {
      this.#cursor = box;
      this.#draw();
    }
    this.#scroller.style.cursor = box ? "pointer" : "";
    if (!box || !this.#scene) return hideTip();
    const { view, column, total, state } = this.#scene;
    const { branch } = box;
    const lines = [view.tree.names[branch.name].text, `${formatAmount(branch.total, column)}, ${formatShare(branch.total, total)} of the selection`];
    const self = branch.children().reduce((rest, child) => rest - child.total, branch.total);
    if (self > 0 && !state.invert) lines.push(`Self: ${formatWeight(self, column)}, ${formatShare(self, total)}`);
    showTip(lines, at);
  }

  /** @param {Box | null} box */
  #zoomTo(box) {
    if (!box || !this.#scene) return;
    const zoom = [];
    for (let step = box; step.parent; step = step.parent) zoom.push(step.branch.name);
    const name = this.#scene.view.tree.names[box.branch.name];
    hideTip();
    this.#change({ zoom: zoom.reverse(), function: name.kind === "root" ? "" : name.text });
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const from = this.#cursor ?? this.#rows[this.#zoomDepth]?.[0];
    if (!from) return;
    if (event.key === "Enter") return this.#zoomTo(from);
    const row = this.#rows[from.depth];
    const moves = new Map([
      ["ArrowUp", from.parent],
      ["ArrowDown", this.#rows[from.depth + 1]?.find((box) => box.parent === from)],
      ["ArrowLeft", row[row.indexOf(from) - 1]],
      ["ArrowRight", row[row.indexOf(from) + 1]],
    ]);
    if (!moves.has(event.key)) return;
    event.preventDefault();
    const box = moves.get(event.key) ?? from;
    this.#scrollTo(box);
    const { left, top } = byId("flame").getBoundingClientRect();
    this.#point(box, { clientX: left + box.x, clientY: top + (box.depth + 0.5) * FRAME_HEIGHT - this.#scroller.scrollTop });
  }
}

/** @param {Box} parent */
function childBoxes(parent) {
  /** @type {Box[]} */
  const boxes = [];
  let x = parent.x;
  for (const branch of parent.branch.children()) {
    // Beside negative weights, children can outweigh their parent.
    const width = clamp((parent.width * branch.total) / parent.branch.total, 0, parent.x + parent.width - x);
    if (width < NARROWEST_FRAME) break;
    boxes.push({ branch, parent, depth: parent.depth + 1, x, width });
    x += width;
  }
  return boxes;
}

/**
 * The most of `name` that fits in `room` pixels. The method's name is the last to go.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} name
 * @param {number} room
 */
function fittedLabel(pen, name, room) {
  const { module, scope, method } = splitName(name);
  const isUnnamed = method === "?" && module !== "";
  const shorter = isUnnamed ? [module.slice(0, -1)] : [module + scope + method, module + method, method];
  if (module && !isUnnamed) shorter.push(method.replace(/^\w+(\.|::)/, ""));
  const fitting = [name, ...shorter].find((label) => pen.measureText(label).width <= room);
  if (fitting !== undefined) return fitting;
  const shortest = shorter[shorter.length - 1];
  let length = Math.floor((shortest.length * room) / pen.measureText(shortest).width);
  while (length > 0 && pen.measureText(`${shortest.slice(0, length)}…`).width > room) length--;
  return length > 1 ? `${shortest.slice(0, length)}…` : "";
}
