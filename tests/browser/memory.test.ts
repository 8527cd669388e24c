// The memory panel, on the profiles of memory_fixtures.cc.

import assert from "node:assert/strict";
import { statSync } from "node:fs";
import type { Page } from "playwright-core";
import { boxOf, facts, reload } from "./graph_page";
import { browserSuite, MARKUP, settle, textOf } from "./harness";

const LABEL_WIDTH = 150;

const column = (page: Page, name: string) =>
  page.locator(`#sites button .${name}`).allTextContents();
const site = (page: Page, name: string) => page.locator("#sites button", { hasText: name });

async function pointAt(page: Page, share: number): Promise<void> {
  const { x, y, width } = await boxOf(page, "#memory-chart");
  await page.mouse.move(x + LABEL_WIDTH + share * (width - LABEL_WIDTH), y + 20);
}

/** The colours of the chart's heap at a share of the run, from the axis up, with their heights. */
async function bandsAt(page: Page, share: number): Promise<[string, number][]> {
  const read = (canvas: HTMLCanvasElement, [left, at]: number[]) => {
    const x = left + at * (canvas.width - left);
    const pixels = canvas.getContext("2d")?.getImageData(x, 0, 1, canvas.height * 0.66).data;
    return Array.from(new Uint32Array(pixels?.buffer ?? []), String).reverse();
  };
  await settle(page);
  const heights = new Map<string, number>();
  for (const colour of await page.locator("#memory-plots").evaluate(read, [LABEL_WIDTH, share])) {
    heights.set(colour, (heights.get(colour) ?? 0) + 1);
  }
  return [...heights].filter(([, height]) => height > 2);
}

browserSuite("the memory panel", async (pageTest) => {
  await pageTest("opens with the leak, and tells it from the rest", "leak.html", async (page) => {
    assert.match(await textOf(page, "#verdict b"), /remember_session/);
    assert.equal((await column(page, "site"))[0], "remember_session app.c:7");
    const [rate, ...others] = await column(page, "trend");
    assert.match(rate, /^\+(99\d|100\d) KiB\/h$/);
    assert.deepEqual(others, ["levelled off", "levelled off", "freed"]);
    assert.deepEqual(await column(page, "live"), ["1000 KiB", "400 KiB", "100 KiB", "0 B"]);
    const views = await page.locator("#measure option").allTextContents();
    assert.deepEqual(views, ["leaks", "heap", "alloc", "cpu-clock"]);
  });

  await pageTest("stacks the sites, with the leak on the axis", "leak.html", async (page) => {
    const [[leak, half], [cache, level]] = await bandsAt(page, 0.5);
    const late = await bandsAt(page, 0.99);
    assert.deepEqual([late[0][0], late[1][0]], [leak, cache]);
    assert.ok(Math.abs(late[0][1] - 2 * half) <= 4, `${half} and ${late[0][1]} pixels`);
    assert.ok(Math.abs(late[1][1] - level) <= 2, `${level} and ${late[1][1]} pixels`);
    await pointAt(page, 0.5);
    assert.equal(await textOf(page, "#tooltip strong"), "At 30.00 min");
    const names = ["RSS", "the live heap", "remember_session", "cache_put", "load_config"];
    assert.deepEqual(await facts(page), names);
    assert.equal(await page.locator("#tooltip dt").nth(2).textContent(), "500 KiB");
  });

  await pageTest("finds a site in a view that has it", "leak.html", async (page) => {
    await page.selectOption("#measure", "cpu-clock");
    await site(page, "cache_put").click();
    assert.equal(await textOf(page, "#pivot"), "cache_put");
    assert.match(await textOf(page, "#summary"), /^leaks/);
    assert.equal(await textOf(page, "#pivot-amount"), "409,600 bytes");
    await site(page, "unpack").click();
    assert.match(await textOf(page, "#summary"), /^alloc/);
    await reload(page);
    assert.equal(await site(page, "unpack").getAttribute("aria-pressed"), "true");
    await site(page, "unpack").press("Enter");
    assert.equal(await page.isVisible("#pivot"), false);
  });

  await pageTest("takes a double click on a site as one", "leak.html", async (page) => {
    await site(page, "cache_put").dblclick();
    assert.equal(await textOf(page, "#pivot"), "cache_put");
  });

  await pageTest("selects a time as the timeline does", "leak.html", async (page) => {
    await pointAt(page, 0.5);
    await page.mouse.down();
    await pointAt(page, 0.75);
    await page.mouse.up();
    await settle(page);
    assert.match(await textOf(page, "#filtered"), /^2[56]\d,\d{3} bytes in 1[78]\d\d\.\d\d–2[67]/);
    assert.deepEqual(await page.locator("#table-rows .name").allTextContents(), [
      "remember_session",
      "main",
      "malloc",
    ]);
  });

  await pageTest("leads with the mappings when only RSS grows", "mapper.html", async (page) => {
    assert.match(await textOf(page, "#verdict b"), /resident memory of camera/);
    const rows = await page.locator("#sites .row .site").allTextContents();
    assert.deepEqual(rows.slice(0, 2), ["Anonymous mapping", "/memfd:frames 0x7f000000 · pid 20"]);
    assert.match(await textOf(page, "#sites .mapping .trend"), /^\+[\d.]+ MiB$/);
  });

  await pageTest("lists mappings right after growing sites", "odd_leak.html", async (page) => {
    const trends = await page.locator("#sites .row:not(.heading) .trend").allTextContents();
    assert.match(trends.join(), /^\+[^,]+\/h,\+[^,]+ MiB,levelled off,/);
  });

  await pageTest("narrows to one process", "mapper.html", async (page) => {
    // It has no samples of the second process.
    await page.selectOption("#measure", "cpu-clock");
    const peak = () => page.getAttribute("#memory-chart", "aria-label");
    assert.match((await peak()) ?? "", /peaks at 800 KiB/);
    await page.selectOption("#pid", "20");
    assert.match((await peak()) ?? "", /peaks at 100 KiB, and RSS at 25.1 MiB/);
    assert.deepEqual(await column(page, "site"), ["open_camera app.c:7"]);
    await page.selectOption("#pid", "10");
    assert.equal(await page.locator("#sites .mapping").count(), 0);
  });

  await pageTest("can be put away, and outlasts the timeline", "leak.html", async (page) => {
    const before = await boxOf(page, "#panes");
    await page.click("#show-memory");
    for (const part of ["#verdict", "#sites", "#memory-chart"]) {
      assert.equal(await page.isVisible(part), false, part);
    }
    assert.ok((await boxOf(page, "#panes")).height > before.height + 100);
    assert.equal((await boxOf(page, "#overview")).width, before.width);
    await page.click("#show-memory");
    await page.click("#show-timeline");
    assert.equal(await page.isVisible("#memory-chart"), false);
    assert.equal(await site(page, "cache_put").isVisible(), true);
  });

  await pageTest(
    "fits a small dark window, and prints in light colours",
    "brief_leak.html",
    async (page) => {
      const { x, width } = await boxOf(page, "#overview");
      const chart = await boxOf(page, "#memory-plots");
      assert.deepEqual([chart.x, chart.width], [x, width]);
      const size = ({ scrollWidth, scrollHeight }: HTMLElement) => [scrollWidth, scrollHeight];
      assert.deepEqual(await page.locator("html").evaluate(size), [800, 600]);
      const [[dark]] = await bandsAt(page, 0.9);
      await page.emulateMedia({ media: "print" });
      assert.notEqual((await bandsAt(page, 0.9))[0][0], dark);
    },
    { viewport: { width: 800, height: 600 }, colorScheme: "dark" },
  );

  await pageTest("stays small after nine days", "nine_days.html", async (page, path) => {
    assert.ok(statSync(path).size < 400e3, `${statSync(path).size} bytes`);
    assert.match(await textOf(page, "#caveat-line"), /samples are summed: .* exact to \d+ s/);
    assert.match((await column(page, "trend"))[0], /^\+4\.6\d KiB\/h$/);
    await site(page, "remember_session").click();
    assert.equal(await textOf(page, "#pivot-amount"), "921,600 bytes");
    await pointAt(page, 0.5);
    assert.equal(await textOf(page, "#tooltip strong"), "At 4.50 d");
  });

  await pageTest("keeps odd names as text", "odd_leak.html", async (page) => {
    assert.ok((await textOf(page, "#verdict")).includes(MARKUP));
    assert.ok((await textOf(page, "#sites .mapping")).includes(`${MARKUP}\\x1b`));
    await page.locator("#sites button").first().click();
    assert.equal(await textOf(page, "#pivot"), `remember_session${MARKUP}\\x1b`);
    await pointAt(page, 0.5);
    assert.equal(await page.locator("img").count(), 0);
    assert.equal(await page.evaluate(() => "ran" in window), false);
  });

  await pageTest("is absent without frees", "phases.html", async (page) => {
    assert.equal(await page.locator("#memory").count(), 0);
    assert.equal(await page.isVisible("#show-memory"), false);
  });
});
