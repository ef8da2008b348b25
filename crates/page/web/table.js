// The table of functions, or of one function's callers and callees.

import { button, byId, element, moveWithArrows, refill } from "./dom.js";
import { weighCallees, weighCallers } from "./functions.js";
import { counted, formatShare, formatWeight, splitName } from "./units.js";

/** @import { Change } from "./address.js" */
/** @import { Scene } from "./scene.js" */
/** @import { Weights } from "./select.js" */

const MOST_FUNCTIONS = 150;
const MOST_NEIGHBOURS = 50;

export class FunctionTable {
  #change;
  #shownFunction = "";

  /** @param {Change} change */
  constructor(change) {
    this.#change = change;
    moveWithArrows(byId("table"), "tbody tr");
  }

  /** @param {Scene} scene */
  show(scene) {
    const pane = byId("table");
    const figureWidth = scene.column.unit === "count" ? formatWeight(scene.total, scene.column).length : 10;
    pane.style.setProperty("--figures", `calc(${figureWidth}ch + 66px)`);
    refill(pane, scene.focus > 0 ? this.#neighbours(scene) : this.#functions(scene));
    if (scene.state.function !== this.#shownFunction) pane.scrollTop = 0;
    this.#shownFunction = scene.state.function;
  }

  /** @param {Scene} scene */
  #functions(scene) {
    const { view, matches, functions, state } = scene;
    const isListed = (/** @type {number} */ name) => view.tree.names[name].kind !== "root" && (!matches || matches[name] === 1);
    return this.#list(scene, "Function", functions, isListed, state.sort || "self", MOST_FUNCTIONS);
  }

  /** @param {Scene} scene */
  #neighbours(scene) {
    const { view, nodes, focus, functions, column, total, state } = scene;
    const figure = (/** @type {Float64Array} */ weights) => `${formatWeight(weights[focus], column)} (${formatShare(weights[focus], total)})`;
    const back = button("", () => this.#change({ function: "", zoom: [] }), "All functions");
    back.dataset.key = "back";
    const figures = element("div", "quiet", `Self ${figure(functions.self)}, total ${figure(functions.total)}`);
    const sort = state.sort || "total";
    return [
      element("div", "focus", back, element("b", "", state.function), figures),
      ...this.#list(scene, "Callers", weighCallers(view, nodes, focus), () => true, sort, MOST_NEIGHBOURS),
      ...this.#list(scene, "Callees", weighCallees(view, nodes, focus), () => true, sort, MOST_NEIGHBOURS),
    ];
  }

  /**
   * @param {Scene} scene
   * @param {string} title
   * @param {Weights} weights By name.
   * @param {(name: number) => boolean} isListed
   * @param {string} sort
   * @param {number} most
   */
  #list(scene, title, weights, isListed, sort, most) {
    const { names } = scene.view.tree;
    const listed = [...names.keys()].filter((name) => (weights.total[name] !== 0 || weights.self[name] !== 0) && isListed(name));
    const [major, minor] = sort === "total" ? [weights.total, weights.self] : [weights.self, weights.total];
    /** @type {(a: number, b: number) => number} */
    const byName = (a, b) => (names[a].text < names[b].text ? -1 : 1);
    /** @type {(a: number, b: number) => number} */
    const byWeight = (a, b) => Math.abs(major[b]) - Math.abs(major[a]) || Math.abs(minor[b]) - Math.abs(minor[a]) || byName(a, b);
    listed.sort(sort === "name" ? byName : byWeight);

    const heads = [["self", "Self"], ["total", "Total"], ["name", title]].map(([key, text]) => {
      const sorter = button("", () => this.#change({ sort: key }), text);
      sorter.dataset.key = `${title} ${key}`;
      const head = element("th", "", sorter);
      if (key === sort) head.ariaSort = key === "name" ? "ascending" : "descending";
      return head;
    });
    const rows = listed.slice(0, most).map((name) => this.#row(scene, name, weights));
    // Tab enters the rows once, and the arrows move among them.
    if (rows.length > 0) rows[0].tabIndex = 0;
    const table = element("table", "", element("thead", "", element("tr", "", ...heads)), element("tbody", "", ...rows));
    table.ariaLabel = title;
    if (listed.length === 0) return [table, element("p", "quiet", "None.")];
    if (listed.length <= most) return [table];
    return [table, element("p", "quiet", `${counted(listed.length - most, "more function")}. Search to find them.`)];
  }

  /**
   * @param {Scene} scene
   * @param {number} name
   * @param {Weights} weights
   */
  #row({ view, column, total }, name, weights) {
    const cells = [weights.self[name], weights.total[name]].map((weight) => {
      if (weight === 0) return element("td", "");
      const cell = element("td", "", formatWeight(weight, column), element("span", "quiet share", formatShare(weight, total)));
      cell.style.setProperty("--share", `${Math.min(100, Math.abs((100 * weight) / total))}%`);
      return cell;
    });
    const { text } = view.tree.names[name];
    const row = element("tr", "", ...cells, element("td", "", functionName(text)));
    row.title = text;
    row.tabIndex = -1;
    row.dataset.key = text;
    const choose = () => this.#change({ function: text, zoom: [], sort: "" });
    row.addEventListener("click", choose);
    row.addEventListener("keydown", (event) => event.key === "Enter" && choose());
    return row;
  }
}

/**
 * Where room is short, the parameters go first, and then what comes before the method.
 * @param {string} name
 */
function functionName(name) {
  // Without a function, the module is all that there is to read.
  if (name.endsWith("!?")) return element("div", "function", element("span", "", name));
  const { module, scope, method, parameters } = splitName(name);
  const parts = [element("span", "quiet", module + scope), element("span", "method", method), element("span", "quiet parameters", parameters)];
  return element("div", "function", ...parts);
}
