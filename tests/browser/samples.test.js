// The pages of real traces.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { assertTotal, goTo, openPage, pageFile, rowsOf, setting } from "./support.js";

const TRACES = join(setting("STACKPIPE_SAMPLES"), "etl");

test("a link shows the thread behind a stall of PowerPoint", async (t) => {
  const trace = "powerpoint-win7.etl.zip";
  const page = await openPage(t, pageFile(`trace-report ${trace}`, TRACES), "view=cpu&start=3.5s&end=4.6s&thread=3308");
  assert.ok((await assertTotal(page, `${trace} --start 3.5s --end 4.6s --thread 3308`, TRACES)) > 0);
  assert.match((await page.textContent(".lane.thread.chosen")) ?? "", /3308/);
  await goTo(page, "view=blocked&start=3.7s&end=5s&process=powerpnt");
  await assertTotal(page, `${trace} --view blocked --start 3.7s --end 5s --process powerpnt`, TRACES);
});

test("the page of a .NET trace has its methods and its allocations", async (t) => {
  const trace = "net.4.5.2.x64.etl.zip";
  const page = await openPage(t, pageFile(`trace-report ${trace}`, TRACES), "process=Test.x64&search=DateTime.get_Now");
  assert.match((await rowsOf(page, "Function"))[0][2], /System\.DateTime\.get_Now/);
  await goTo(page, "view=gc-alloc&start=4s&end=7s");
  assert.ok((await assertTotal(page, `${trace} --view gc-alloc --start 4s --end 7s`, TRACES)) > 0);
});
