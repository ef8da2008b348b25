// The profiles that Chromium itself records.

import assert from "node:assert/strict";
import { test } from "node:test";
import { browser, inputFile, run } from "./support.js";

/** @typedef {{ nodes?: { id: number, callFrame: { functionName: string } }[], samples?: number[] }} Chunk */

const MILL = `function grind() {
  let flour = 0;
  for (let i = 0; i < 2e8; i++) flour ^= i;
  return flour;
}
function main() { return grind() + 1; }
main();
//# sourceURL=mill.js`;

/**
 * Checks what the tools make of `file` against the chunks of its profiles.
 * @param {string} file
 * @param {Chunk[][]} profiles
 */
function assertSamples(file, profiles) {
  let total = 0;
  let inGrind = 0;
  for (const chunks of profiles) {
    const nodes = chunks.flatMap((chunk) => chunk.nodes ?? []);
    const ids = nodes.filter((node) => node.callFrame.functionName === "grind").map((node) => node.id);
    const samples = chunks.flatMap((chunk) => chunk.samples ?? []);
    total += samples.length;
    inGrind += samples.filter((id) => ids.includes(id)).length;
  }
  const lines = run("stack-fold profile.json --lines --group-by thread", inputFile("profile.json", file)).trim().split("\n");
  const sum = (/** @type {string[]} */ some) => some.reduce((partial, line) => partial + Number(line.split(" ").at(-1)), 0);
  const ours = lines.filter((line) => /mill!main \(mill.js:6\);mill!grind \(mill.js:1\) \d+$/.test(line));
  assert.ok(inGrind > 0);
  assert.deepEqual([sum(lines), sum(ours)], [total, inGrind]);
  return ours;
}

test("a performance recording gives the samples of its chunks", async () => {
  const page = await browser.newPage();
  await browser.startTracing(page, { categories: ["devtools.timeline", "disabled-by-default-v8.cpu_profiler"] });
  await page.addScriptTag({ content: MILL });
  const recording = (await browser.stopTracing()).toString();
  /** @type {Map<string, Chunk[]>} */
  const profiles = new Map();
  for (const { name, pid, id, args } of JSON.parse(recording).traceEvents) {
    const key = `${pid} ${id}`;
    if (name === "ProfileChunk") profiles.set(key, [...(profiles.get(key) ?? []), args.data.cpuProfile ?? {}]);
  }
  assert.match(assertSamples(recording, [...profiles.values()])[0], /^CrRendererMain \(\d+\);/);
});

test("a profile of the inspector gives its samples", async () => {
  const page = await browser.newPage();
  const inspector = await page.context().newCDPSession(page);
  await inspector.send("Profiler.enable");
  await inspector.send("Profiler.start");
  await page.addScriptTag({ content: MILL });
  const { profile } = await inspector.send("Profiler.stop");
  assertSamples(JSON.stringify(profile), [[profile]]);
});
