import assert from "node:assert/strict";
import type { Locator, Page } from "playwright-core";
import { browserSuite, MARKUP, textOf } from "./harness";

function dhrystoneBar(page: Page, name: string): Locator {
  return page.locator(".ranking").first().locator("tr", { hasText: name }).locator(".bar div");
}

async function boxOf(locator: Locator) {
  const box = await locator.boundingBox();
  assert.ok(box);
  return box;
}

function styleOf(locator: Locator, property: string): Promise<string> {
  return locator.evaluate((node, name) => getComputedStyle(node).getPropertyValue(name), property);
}

async function checkBars(page: Page): Promise<void> {
  const [probe, log] = [dhrystoneBar(page, "gateway"), dhrystoneBar(page, "logs")];
  const ratio = (await boxOf(log)).width / (await boxOf(probe)).width;
  assert.ok(Math.abs(ratio - 5.85 / 2) < 0.02, `the bars' ratio is ${ratio}`);
  const bars = [probe, log, dhrystoneBar(page, "C910")];
  const colours = await Promise.all(bars.map((bar) => styleOf(bar, "background-color")));
  assert.equal(new Set(colours).size, 3);
  assert.equal(await styleOf(probe, "background-image"), "none");
  assert.match(await styleOf(dhrystoneBar(page, "virt"), "background-image"), /gradient/);
}

async function checkCurve(page: Page): Promise<void> {
  const middleOf = async (locator: Locator) => {
    const box = await boxOf(locator);
    return box.x + box.width / 2;
  };
  const point = (size: string) => middleOf(page.locator("circle", { hasText: RegExp(`^${size}`) }));
  const [small, medium] = [await point("1 KiB"), await point("32 KiB")];
  const large = await point("1 MiB");
  assert.ok(Math.abs(medium - small - (large - medium)) < 1, "equal ratios are equal steps");
  assert.ok(Math.abs((await middleOf(page.locator("path.inferred").first())) - medium) < 1);
  assert.ok(Math.abs((await middleOf(page.locator("path.claimed").last())) - large) < 1);
  assert.match(await textOf(page, ".curve"), /inferred.*claimed.*L2 768 KiB.*L2 1 MiB/);
}

browserSuite("benchmark report", async (pageTest) => {
  await pageTest("draws bars to scale, by origin", "three_boards.html", checkBars);
  await pageTest("draws levels on the latency curve", "one_board.html", checkCurve);

  await pageTest("opens with each board's figures and marks", "three_boards.html", async (page) => {
    const [gateway, logs, virt] = await page.locator(".card").allInnerTexts();
    assert.match(gateway ?? "", /1,000 MHz \(measured\)[^]*Dhrystone\s+2 per MHz/);
    assert.match(logs ?? "", /5\.85 per MHz[^]*Whetstone\s+invalid/);
    assert.match(virt ?? "", /emulator\s*quick run/);
    assert.match(await textOf(page, ".warnings"), /the run was too short/);
  });

  await pageTest("opens with a verdict, and folds details", "two_surveys.html", async (page) => {
    assert.match(await textOf(page, "main > :first-child"), /Verdict on old.*940 Mbit\/s/s);
    const kernel = page.locator(".side-by-side tr", { hasText: "Huffman" });
    assert.equal(await kernel.isVisible(), false);
    await page.locator(".side-by-side summary").click();
    assert.match(await kernel.innerText(), /-20\.0% worse/);
    const colours = ["td.worse", "td.change:not(.worse)"].map((cell) =>
      styleOf(page.locator(cell).first(), "color"),
    );
    assert.equal(new Set(await Promise.all(colours)).size, 2);
  });

  await pageTest("plots throughput from zero", "two_surveys.html", async (page) => {
    const chart = page.locator(".rates svg").first();
    const middleOf = async (locator: Locator) => {
      const box = await boxOf(locator);
      return box.y + box.height / 2;
    };
    const zero = await middleOf(chart.locator(".grid").first());
    const full = await middleOf(chart.locator("circle").nth(0));
    const half = await middleOf(chart.locator("circle").nth(1));
    assert.ok(Math.abs(zero - half - (half - full)) < 1 && full < half);
  });

  await pageTest("shows logs alone, with sources", "logs_only.html", async (page) => {
    assert.match(await textOf(page, ".board"), /7,020 DMIPS \/ 1,200 MHz = 5\.85/);
    assert.equal(await page.locator(".curve").count(), 0);
    const links = await page.locator('.ranking a[href^="https://"]').count();
    assert.equal(links, await page.locator("tr.published").count());
    assert.ok(links > 0);
  });

  await pageTest("keeps names as text", "odd_boards.html", async (page) => {
    assert.equal(await page.title(), `Benchmark report: ${MARKUP}`);
    assert.equal(await textOf(page, ".card a"), MARKUP);
    assert.equal(await page.locator("img, script").count(), 0);
  });

  await pageTest("follows the dark scheme", "three_boards.html", async (page) => {
    const paper = () => styleOf(page.locator("body"), "background-color");
    const light = await paper();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await paper(), light);
    await checkBars(page);
  });

  await pageTest("fits a phone and a sheet of paper", "three_boards.html", async (page) => {
    for (const [media, width] of [["screen", 390] as const, ["print", 700] as const]) {
      await page.emulateMedia({ media });
      await page.setViewportSize({ width, height: 800 });
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, media);
    }
  });
});
