// Zoom, search and the status line of a flame graph. page.rs writes the elements that this reads.
// @ts-check
"use strict";

/**
 * @typedef {object} Bar
 * @property {Element} rect
 * @property {string} tooltip
 * @property {string} name
 * @property {number} start Its left edge, as a weight.
 * @property {number} end
 * @property {number} y
 * @property {boolean} isMatch
 */

const SVG = "http://www.w3.org/2000/svg";
const HELP = "Click a frame to zoom, Esc to go back, Ctrl+F to search";
const ROW_HEIGHT = 16;
const BASELINE = 11;
const LABEL_INDENT = 3;
const FEWEST_CHARACTERS = 3;
const PIXELS_PER_TICK = 110;

/**
 * @param {string} id
 * @returns {SVGSVGElement} Or any other element; only what all of them have is used.
 */
function byId(id) {
  return /** @type {SVGSVGElement} */ (document.querySelector(`#${id}`));
}

/**
 * Adds an element to `parent`.
 * @param {Element} parent
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {string} [text]
 */
function append(parent, tag, attributes, text = "") {
  const element = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, String(value));
  }
  element.textContent = text;
  return parent.appendChild(element);
}

/**
 * @param {Element} rect
 * @returns {Bar}
 */
function readBar(rect) {
  const tooltip = rect.previousSibling?.textContent ?? "";
  const start = Number(rect.getAttribute("fg:x"));
  return {
    rect,
    tooltip,
    name: tooltip.slice(0, tooltip.lastIndexOf(" (")),
    start,
    end: start + Number(rect.getAttribute("fg:w")),
    y: Number(rect.getAttribute("y")),
    isMatch: false,
  };
}

const frameLayer = byId("frames");
const statusLine = byId("status");
const axis = document.querySelector("#axis");
const ticks = axis?.querySelector("desc")?.textContent?.split("\n") ?? [];
/** Sorted by start, callers first. */
const bars = Array.from(frameLayer.querySelectorAll("rect"), readBar);
const barOfRect = new Map(bars.map((bar) => [/** @type {EventTarget | null} */ (bar.rect), bar]));
const whole = bars[0];
/** The bar that fills the width. */
let zoomed = whole;
/** What the status line says while the pointer is on no bar. */
let summary = HELP;

frameLayer.querySelectorAll("text").forEach((label) => label.remove());
const labelLayer = append(frameLayer, "g", {});
const characterWidth = measureCharacter();
const searchBox = addSearchBox();

function measureCharacter() {
  const sample = /** @type {SVGTextElement} */ (append(labelLayer, "text", {}, "m".repeat(100)));
  const width = sample.getComputedTextLength() / 100;
  sample.remove();
  return width || 7.2;
}

function addSearchBox() {
  const place = append(byId("header"), "foreignObject", { x: "82%", y: 5, width: "17%", height: 24 });
  const box = /** @type {HTMLInputElement} */ (
    document.createElementNS("http://www.w3.org/1999/xhtml", "input")
  );
  box.type = "search";
  box.placeholder = "Search (regex)";
  return place.appendChild(box);
}

/**
 * Where a weight lies, from 0 at the left edge to 1 at the right.
 * @param {number} position
 */
function across(position) {
  const share = (position - zoomed.start) / (zoomed.end - zoomed.start);
  return Math.min(Math.max(share, 0), 1);
}

/** @param {Bar} bar */
function isInView(bar) {
  return bar.end > zoomed.start && bar.start < zoomed.end;
}

/**
 * The name of `bar` in at most `room` characters, by the rule of label.rs.
 * @param {Bar} bar
 * @param {number} room
 */
function fitted(bar, room) {
  const name = Array.from(bar.name);
  const [start, end] = (bar.rect.getAttribute("fg:own") ?? "").split(" ").map(Number);
  const from = (/** @type {number} */ first) => name.slice(first, first + room - 1).join("");
  if (name.length <= room) return bar.name;
  if (end < room) return `${from(0)}…`;
  if (end - start < room) return `…${from(end + 1 - room)}`;
  if (end - start === room) return name.slice(start, end).join("");
  return `${from(start)}…`;
}

function drawLabels() {
  const width = frameLayer.width.baseVal.value;
  labelLayer.replaceChildren();
  for (const bar of bars) {
    const edge = across(bar.start) * width;
    const left = edge + LABEL_INDENT;
    const room = Math.floor((across(bar.end) * width - left) / characterWidth);
    if (room >= FEWEST_CHARACTERS) {
      // Neighbours can have the same colour.
      append(labelLayer, "line", { x1: edge, x2: edge, y1: bar.y, y2: bar.y + ROW_HEIGHT });
      append(labelLayer, "text", { x: left, y: bar.y + BASELINE }, fitted(bar, room));
    }
  }
  if (axis) drawAxis(axis, width);
}

/**
 * @param {Element} layer
 * @param {number} width In pixels.
 */
function drawAxis(layer, width) {
  const step = Number(layer.getAttribute("fg:step"));
  const stride = Math.ceil((((zoomed.end - zoomed.start) / step) * PIXELS_PER_TICK) / width);
  layer.replaceChildren();
  for (let tick = Math.ceil(zoomed.start / step); tick * step < zoomed.end; tick += stride) {
    const x = across(tick * step) * width;
    append(layer, "rect", { x, width: 1, height: ROW_HEIGHT });
    append(layer, "text", { x: x + LABEL_INDENT, y: BASELINE }, ticks[tick]);
  }
}

/** @param {Bar} target */
function zoomTo(target) {
  zoomed = target;
  for (const bar of bars) {
    bar.rect.classList.toggle("hidden", !isInView(bar));
    if (isInView(bar)) {
      bar.rect.classList.toggle("caller", bar.y < target.y);
      bar.rect.setAttribute("x", `${100 * across(bar.start)}%`);
      bar.rect.setAttribute("width", `${100 * (across(bar.end) - across(bar.start))}%`);
    }
  }
  drawLabels();
  summarize();
}

/**
 * Text that is no regular expression, such as `Run(`, is looked for as it is.
 * @param {string} text
 */
function patternOf(text) {
  try {
    return new RegExp(text, "i");
  } catch {
    return new RegExp(text.replace(/[^\w\s]/g, "\\$&"), "i");
  }
}

function search() {
  const pattern = patternOf(searchBox.value);
  for (const bar of bars) {
    bar.isMatch = searchBox.value !== "" && bar !== whole && pattern.test(bar.name);
    bar.rect.classList.toggle("match", bar.isMatch);
  }
  summarize();
}

/** Says how much of the width the matches cover. One below another counts once. */
function summarize() {
  let covered = 0;
  let reached = 0;
  for (const bar of bars) {
    if (bar.isMatch && bar.start >= reached) {
      covered += across(bar.end) - across(bar.start);
      reached = bar.end;
    }
  }
  const share = `${(100 * covered).toFixed(1)}% of ${zoomed.name}`;
  summary = searchBox.value === "" ? HELP : `The matches that are drawn cover ${share}`;
  statusLine.textContent = summary;
}

frameLayer.addEventListener("click", (event) => {
  const bar = barOfRect.get(event.target);
  if (bar) zoomTo(bar);
});
document.addEventListener("mouseover", (event) => {
  statusLine.textContent = barOfRect.get(event.target)?.tooltip ?? summary;
});
searchBox.addEventListener("input", search);
window.addEventListener("keydown", (event) => {
  if (event.key === "f" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    searchBox.focus();
    searchBox.select();
  } else if (event.key === "Escape") {
    zoomTo(whole);
  }
});
window.addEventListener("resize", drawLabels);
window.addEventListener("scroll", () => {
  byId("header").setAttribute("transform", `translate(0 ${window.scrollY})`);
});

const page = /** @type {SVGSVGElement} */ (frameLayer.ownerSVGElement);
page.removeAttribute("viewBox");
page.setAttribute("width", "100%");
drawLabels();
summarize();
