// The list of findings.

import { readAddress } from "./address.js";
import { button, byId, element, refill } from "./dom.js";
import { formatRange } from "./units.js";
import { about } from "./unpack.js";

/** @import { Change } from "./address.js" */

/**
 * @param {number} number From 1.
 * @param {Change} change
 */
export function goToFinding(number, change) {
  const link = about.findings?.[number - 1]?.link;
  if (link !== undefined) change({ ...(link ? readAddress(link) : {}), finding: number }, "jump");
}

/**
 * @param {number} current The number of the finding that is shown, or 0.
 * @param {Change} change
 */
export function showFindings(current, change) {
  if (!about.findings?.length) return;
  const pane = byId("findings");
  pane.hidden = false;
  const cards = about.findings.flatMap(({ kind, summary, command, start_ns: start, end_ns: end }, at) => {
    const number = at + 1;
    const when = start === null || end === null || kind === "recording" ? "" : formatRange({ start, end });
    const head = element("span", "head", element("span", "number", String(number)), element("b", "", kind), element("span", "quiet", when));
    const card = button("finding", () => goToFinding(number, change), head, element("span", "summary", summary));
    Object.assign(card.dataset, { kind, key: String(number) });
    card.ariaCurrent = String(number === current);
    return number === current && command ? [card, element("code", "", command)] : [card];
  });
  refill(pane, cards);
  pane.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
}
