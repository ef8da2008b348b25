// Small helpers for the document. Text only ever enters it as text nodes.

/** @param {string} id */
export function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the file is cut short: it lacks ${id}`);
  return found;
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/**
 * @param {string} className
 * @param {(event: MouseEvent) => void} onClick
 * @param {...(Node | string)} children
 */
export function button(className, onClick, ...children) {
  const made = element("button", className, ...children);
  made.addEventListener("click", onClick);
  return made;
}

/**
 * Replaces the children of `parent`. The focus stays with the element that has the same `data-key`,
 * or goes to the first that has one.
 * @param {HTMLElement} parent
 * @param {Node[]} children
 */
export function refill(parent, children) {
  const focused = document.activeElement;
  const hadFocus = focused instanceof HTMLElement && parent.contains(focused);
  const fragment = document.createDocumentFragment();
  for (const child of children) fragment.append(child);
  parent.replaceChildren(fragment);
  if (!hadFocus) return;
  const keyed = /** @type {HTMLElement[]} */ ([...parent.querySelectorAll("[data-key]")]);
  (keyed.find((it) => it.dataset.key === focused.dataset.key) ?? keyed[0])?.focus({ preventScroll: true });
}

/**
 * Lets the up and down arrows move among the elements in `parent` that match `selector`.
 * @param {HTMLElement} parent
 * @param {string} selector
 */
export function moveWithArrows(parent, selector) {
  parent.addEventListener("keydown", (event) => {
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    const items = /** @type {HTMLElement[]} */ ([...parent.querySelectorAll(selector)]);
    const at = items.findIndex((item) => item === document.activeElement);
    items[at + (event.key === "ArrowDown" ? 1 : -1)]?.focus();
    event.preventDefault();
  });
}

/** @typedef {{ pen: CanvasRenderingContext2D, width: number, height: number }} Surface */

/**
 * Clears a canvas, and gives it the screen's resolution. The pen counts in CSS pixels.
 * @param {string} id
 * @returns {Surface}
 */
export function surface(id) {
  const canvas = /** @type {HTMLCanvasElement} */ (byId(id));
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  return { pen, width, height };
}

/**
 * Shows `lines` beside a point of the window.
 * @param {string[]} lines
 * @param {{ clientX: number, clientY: number }} at
 */
export function showTip(lines, { clientX, clientY }) {
  const tip = byId("tip");
  tip.hidden = lines.length === 0;
  tip.replaceChildren(...lines.map((line) => element("div", "", line)));
  tip.style.left = "0";
  const fitsBelow = clientY + 18 + tip.offsetHeight < innerHeight;
  tip.style.top = `${fitsBelow ? clientY + 18 : clientY - 10 - tip.offsetHeight}px`;
  tip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tip.offsetWidth - 8))}px`;
}

export function hideTip() {
  byId("tip").hidden = true;
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(low, Math.min(high, value));
}
