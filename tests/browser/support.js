// Runs the tools, and opens what they write in Chromium.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { after } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @import { Page } from "playwright-core" */
/** @import { TestContext } from "node:test" */

/** @param {string} name */
export function setting(name) {
  const value = process.env[name];
  assert.ok(value, `${name} must be set; \`cargo test --test cli page -- --ignored\` does that`);
  return resolve(value);
}

const binaries = setting("STACKPIPE_BIN");
const folders = (process.env.PATH ?? "").split(delimiter);
const executablePath = folders.map((folder) => join(folder, "chromium")).find(existsSync);
assert.ok(executablePath, "chromium must be on PATH");

const scratch = mkdtempSync(join(tmpdir(), "stackpipe-"));
export const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
after(async () => {
  await browser.close();
  rmSync(scratch, { recursive: true });
});

const environment = { ...process.env, _NT_SYMBOL_PATH: "", PATH: [binaries, ...folders].join(delimiter) };

/**
 * Runs a command line in `folder`, as a user who pastes it would.
 * @param {string} line
 * @param {string} folder
 */
export function run(line, folder) {
  return execFileSync("sh", ["-c", line], { cwd: folder, env: environment, encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28 });
}

/**
 * Writes a file, and returns its folder.
 * @param {string} name
 * @param {string | Uint8Array} content
 */
export function inputFile(name, content) {
  writeFileSync(join(scratch, name), content);
  return scratch;
}

/** @type {Map<string, string>} */
const written = new Map();

/**
 * The page that `line` writes in `folder`.
 * @param {string} line
 * @param {string} folder
 */
export function pageFile(line, folder) {
  const path = written.get(line) ?? join(scratch, `${written.size}.html`);
  if (!written.has(line)) run(`${line} -o '${path}'`, folder);
  written.set(line, path);
  return path;
}

/**
 * Opens a page. The test fails if it makes a request, or if its script fails.
 * @param {TestContext} test
 * @param {string} path
 */
export async function openPage(test, path, fragment = "") {
  const page = await browser.newPage({ viewport: { width: 1366, height: 700 } });
  const address = pathToFileURL(path).href;
  /** @type {string[]} */
  const faults = [];
  page.on("request", (request) => request.url() !== address && faults.push(request.url()));
  page.on("pageerror", (error) => faults.push(String(error)));
  page.on("console", (message) => faults.push(message.text()));
  test.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(`${address}#${fragment}`);
  await settled(page);
  return page;
}

/** @param {Page} page */
export async function settled(page) {
  await page.waitForSelector("body[aria-busy=false]");
}

/**
 * Edits the address as a user would.
 * @param {Page} page
 * @param {string} fragment
 */
export async function goTo(page, fragment) {
  await page.evaluate((hash) => new Promise((done) => {
    addEventListener("hashchange", done, { once: true });
    location.hash = hash;
  }).then(() => {}), fragment);
  await settled(page);
}

/** @param {Page} page */
export function addressOf(page) {
  return page.evaluate(() => Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
}

/** @param {Page} page */
export async function totalOf(page) {
  await settled(page);
  return Number(await page.getAttribute("#total", "data-weight"));
}

/**
 * The self weight, total weight and name in each row of a table.
 * @param {Page} page
 * @param {string} title
 */
export async function rowsOf(page, title) {
  await settled(page);
  return page.locator(`table[aria-label=${title}] tbody tr`).evaluateAll((rows) =>
    rows.map((row) => [...row.children].map((cell) => cell.firstChild?.textContent ?? "0")));
}

/**
 * Checks the total against `stack-top` with `flags`, and against the command that the page shows.
 * @param {Page} page
 * @param {string} flags With the input.
 * @param {string} folder
 */
export async function assertTotal(page, flags, folder) {
  const total = await totalOf(page);
  for (const line of [`stack-top ${flags}`, await page.textContent("#command")]) {
    assert.equal(total, JSON.parse(run(`${line} --top 1 --to json`, folder)).total, `${line}`);
  }
  return total;
}

/**
 * Drags from one share of the timeline's width to another.
 * @param {Page} page
 * @param {number} from
 * @param {number} to
 */
export async function drag(page, from, to) {
  const box = await page.locator("#overview-plot").boundingBox();
  assert.ok(box);
  await page.mouse.move(box.x + from * box.width, box.y + box.height - 9);
  await page.mouse.down();
  await page.mouse.move(box.x + to * box.width, box.y + box.height - 9, { steps: 3 });
  await page.mouse.up();
  await settled(page);
}
