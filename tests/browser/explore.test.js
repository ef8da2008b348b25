// Uses the page of the demo trace as a reader would.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { addressOf, assertTotal, drag, goTo, inputFile, openPage, pageFile, rowsOf, run, settled, totalOf } from "./support.js";

const FIXTURES = "fixtures";
const demo = () => pageFile("trace-report demo.etl", FIXTURES);

/** @param {string} flags */
function topRows(flags) {
  /** @type {{ name: string, self: number, total: number }[]} */
  const rows = JSON.parse(run(`stack-top demo.etl ${flags} --to json`, FIXTURES)).rows;
  return rows.map((row) => [row.self.toLocaleString("en"), row.total.toLocaleString("en"), row.name]);
}

test("a dragged range updates the total, the table and the address, and survives a reload", async (t) => {
  const page = await openPage(t, demo());
  const all = await assertTotal(page, "demo.etl", FIXTURES);
  await drag(page, 0.6, 0.3);
  const { start, end } = await addressOf(page);
  const part = await assertTotal(page, `demo.etl --start ${start} --end ${end}`, FIXTURES);
  assert.ok(part > 0 && part < all);
  assert.deepEqual(await rowsOf(page, "Function"), topRows(`--start ${start} --end ${end}`));
  await page.reload();
  assert.equal(await totalOf(page), part);
  await page.goBack();
  await page.waitForSelector(`#total[data-weight="${all}"]`);
});

test("every view and value has the totals of stack-top", async (t) => {
  const page = await openPage(t, demo());
  const views = await page.locator("#views button").evaluateAll((tabs) => tabs.map((tab) => tab.dataset.key));
  assert.ok(["cpu", "thread-time", "blocked", "ready"].every((view) => views.includes(view)));
  for (const view of views) {
    await goTo(page, `view=${view}`);
    assert.ok((await assertTotal(page, `demo.etl --view ${view}`, FIXTURES)) > 0);
    for (const value of await page.locator("#value option").allTextContents()) {
      await goTo(page, `view=${view}&value=${value}&start=0.3337s&process=BAKERY`);
      await assertTotal(page, `demo.etl --view ${view} --value ${value} --start 0.3337s --process BAKERY`, FIXTURES);
    }
  }
});

test("a click selects a process, a thread or a finding", async (t) => {
  const page = await openPage(t, demo());
  await page.locator(".lane.process .name", { hasText: "bakery" }).click();
  await assertTotal(page, "demo.etl --process bakery", FIXTURES);
  await page.locator(".lane.thread .name").first().click();
  await assertTotal(page, `demo.etl --thread ${(await addressOf(page)).thread}`, FIXTURES);

  const [finding] = JSON.parse(run("trace-report demo.etl --to json", FIXTURES)).findings;
  await page.locator(".finding").first().click();
  const { finding: number, ...address } = await addressOf(page);
  assert.equal(number, "1");
  assert.deepEqual(address, Object.fromEntries(new URLSearchParams(finding.link)));
  const flags = Object.entries(address).map(([name, value]) => `--${name} ${value}`);
  assert.ok((await assertTotal(page, `demo.etl ${flags.join(" ")}`, FIXTURES)) > 0);
  assert.equal(await page.textContent("#notices"), "");
});

test("a search narrows the table, and weighs the stacks that match", async (t) => {
  const page = await openPage(t, demo());
  const [, total, name] = topRows("")[1];
  await page.keyboard.press("/");
  await page.keyboard.type(name.toUpperCase());
  await page.reload();
  assert.deepEqual((await rowsOf(page, "Function")).map((row) => row[2]), [name]);
  assert.ok((await page.textContent("#matched"))?.startsWith(`${total} match`));
  await assertTotal(page, "demo.etl", FIXTURES);
});

test("the table sorts, and lists callers and callees as stack-top does, recursion included", async (t) => {
  const page = await openPage(t, demo());
  await page.click("th >> text=Total");
  assert.deepEqual(await rowsOf(page, "Function"), topRows("--sort total"));

  const folder = inputFile("loop.folded", "a;f;f;g;f;h 5\nb;f 3\na;f;g;f;g 2\nb;h 7\n");
  const loop = await openPage(t, pageFile("stack-fold loop.folded", folder));
  await loop.click("tr[data-key=f]");
  for (const title of ["Callers", "Callees"]) {
    /** @type {{ name: string, self: number, total: number }[]} */
    const rows = JSON.parse(run(`stack-top loop.folded --${title.toLowerCase()} f --to json`, folder)).rows;
    const others = rows.filter((row) => row.name !== "[self]");
    assert.deepEqual(await rowsOf(loop, title), others.map((row) => [`${row.self}`, `${row.total}`, row.name]));
  }
});

test("the flame graph has the heaviest first, zooms, inverts and follows the keys", async (t) => {
  const folder = inputFile("small.folded", "a;x 1\nb;x 2\nb;y 7\n");
  const page = await openPage(t, pageFile("stack-fold small.folded", folder));
  const tipAt = async (/** @type {number} */ x, /** @type {number} */ row) => {
    await page.hover("#flame-scroll", { position: { x, y: 12 + 18 * row } });
    return page.locator("#tip div").allTextContents();
  };
  assert.deepEqual((await tipAt(20, 1)).slice(0, 2), ["b", "9 samples, 90.0% of the selection"]);
  assert.equal((await tipAt(20, 2))[0], "y");
  await page.keyboard.press("i");
  await page.reload();
  await settled(page);
  assert.deepEqual((await tipAt(700, 1)).slice(0, 2), ["x", "3 samples, 30.0% of the selection"]);
  await page.mouse.down();
  await page.mouse.up();
  await settled(page);
  assert.deepEqual((await tipAt(20, 2)).slice(0, 2), ["b", "2 samples, 20.0% of the selection"]);
  for (const key of ["ArrowRight", "Enter"]) await page.keyboard.press(key);
  assert.equal((await addressOf(page)).function, "a");
  await page.keyboard.press("Escape");
  assert.deepEqual(await addressOf(page), { invert: "" });
});

test("the keys select a time", async (t) => {
  const page = await openPage(t, demo());
  await page.focus("#overview-plot");
  for (const key of ["ArrowRight", "ArrowRight", "Shift+ArrowRight", "z"]) {
    await page.keyboard.press(key);
    await settled(page);
  }
  const { start, end, shown } = await addressOf(page);
  assert.ok(shown && (await assertTotal(page, `demo.etl --start ${start} --end ${end}`, FIXTURES)) > 0);
});

test("the page of stack-fold repeats the flags that shaped it", async (t) => {
  const flags = "demo.etl --view blocked --process bakery --start 0.2s --fold 'nt*!'";
  const page = await openPage(t, pageFile(`stack-fold ${flags}`, FIXTURES), "view=blocked&start=0.1s&end=700ms");
  assert.ok((await assertTotal(page, `${flags} --end 700ms`, FIXTURES)) > 0);
  assert.match((await page.textContent("#command")) ?? "", /--fold 'nt\*!'/);
  assert.equal(await page.textContent("#notices"), "");
});

test("what an address asks in vain is said", async (t) => {
  const page = await openPage(t, demo(), "view=wakers&start=3&thread=999999&include=x");
  const notices = (await page.locator("#notices p").allTextContents()).join();
  for (const part of ["view wakers", "start=3", "thread 999999", "include=x"]) assert.ok(notices.includes(part), part);
  assert.equal(await totalOf(page), 0);
});

test("names stay text", async (t) => {
  const names = ["</script><b id=stray>x</b>", "<!--<script>", "<img src=missing.png>", "\"'`${1}&amp", "__proto__", "a&b=c#d%"];
  const folder = inputFile("<i>'$x.folded", names.map((name, at) => `${name} ${10 - at}.5\n`).join(""));
  const page = await openPage(t, pageFile(`stack-fold '<i>'\\''$x.folded' --title '${names[0]}'`, folder));
  assert.deepEqual((await rowsOf(page, "Function")).map((row) => row[2]), names);
  assert.equal(await page.textContent("h1"), names[0]);
  assert.equal(await assertTotal(page, "'<i>'*", folder), 48);
  for (const [at, name] of names.entries()) {
    await page.locator("tbody tr").nth(at).click();
    await page.reload();
    assert.equal(await page.textContent(".focus b"), name);
    await page.click("text=All functions");
    await settled(page);
  }
  assert.equal(await page.locator("#stray, img").count(), 0);
});

test("a page that is too large gets coarser, says so, and keeps its weight", async (t) => {
  // Each stack has 25 frames of its own.
  const line = (/** @type {number} */ at) => `main;f${at % 300};g${at % 301};${"x;y;".repeat(12)}z ${1 + (at % 1000)}\n`;
  const folder = inputFile("large.folded", Array.from({ length: 85_000 }, (_, at) => line(at)).join(""));
  const path = pageFile("stack-fold large.folded", folder);
  assert.ok(readFileSync(path).length < 25e6);
  const page = await openPage(t, path);
  assert.match((await page.textContent("#notices")) ?? "", /coarser/);
  assert.equal(await totalOf(page), 85 * 500_500);
  assert.ok((await rowsOf(page, "Function")).some((row) => row[2] === "[smaller calls]"));
});
