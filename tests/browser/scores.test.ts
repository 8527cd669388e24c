import assert from "node:assert/strict";
import type { Locator, Page } from "playwright-core";
import { browserSuite, MARKUP, textOf } from "./harness";

const PHONE = { width: 390, height: 800 };
const PAPER = { width: 700, height: 1000 };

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

async function unfold(page: Page): Promise<void> {
  await page.locator(".fold").evaluateAll((folds) => {
    for (const fold of folds) fold.setAttribute("open", "");
  });
}

async function checkBars(page: Page): Promise<void> {
  await unfold(page);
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
  assert.match(await textOf(page, ".plots .legend"), /inferred.*L2 768 KiB.*claimed.*L2 1 MiB/);
}

/** The opening table's figures that leave their cell or the window, or run into one another. */
function crampedFigures(page: Page): Promise<string[]> {
  return page.locator(".opening tbody tr:not(.topic) td").evaluateAll((cells) =>
    cells.flatMap((cell) => {
      const room = cell.getBoundingClientRect();
      const boxes = [...cell.querySelectorAll("b, sup, small")]
        .map((part) => {
          const text = document.createRange();
          text.selectNodeContents(part);
          return text.getBoundingClientRect();
        })
        .filter((box) => box.width > 0);
      const overlap = (a: DOMRect, b: DOMRect) =>
        Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
        Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 6;
      const isCramped = boxes.some(
        (box, index) =>
          box.left < room.left - 1 ||
          box.right > Math.min(room.right, innerWidth) + 1 ||
          boxes.slice(index + 1).some((other) => overlap(box, other)),
      );
      return isCramped ? [cell.textContent ?? ""] : [];
    }),
  );
}

async function checkPhone(page: Page): Promise<void> {
  assert.deepEqual(await crampedFigures(page), []);
  await unfold(page);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.width);
  const sizes = await page.locator(".curve text").evaluateAll((labels) =>
    labels.map((label) => {
      const scale = (label as SVGTextElement).getScreenCTM()?.a ?? 0;
      return scale * parseFloat(getComputedStyle(label).fontSize);
    }),
  );
  assert.ok(sizes.length > 0 && Math.min(...sizes) >= 10, `a label is ${Math.min(...sizes)} px`);
}

async function checkPrint(page: Page): Promise<void> {
  const sheets = async () => {
    const pdf = (await page.pdf({ format: "A4" })).toString("latin1");
    return pdf.match(/\/Type \/Page\b/g)?.length ?? 0;
  };
  await page.emulateMedia({ media: "print", colorScheme: "light" });
  const colour = await styleOf(page.locator(".winner b").first(), "color");
  await page.emulateMedia({ media: "print", colorScheme: "dark" });
  assert.equal(await styleOf(page.locator(".winner b").first(), "color"), colour);
  assert.deepEqual(await crampedFigures(page), []);
  assert.equal(await sheets(), 1);
  await unfold(page);
  assert.ok((await sheets()) > 1, "what is unfolded is printed");
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PAPER.width);
}

browserSuite("benchmark report", async (pageTest) => {
  await pageTest("draws bars to scale, by origin", "three_boards.html", checkBars);
  await pageTest("draws levels on the latency curve", "one_board.html", checkCurve);

  await pageTest("answers on its first screen", "three_boards.html", async (page) => {
    const [gateway, logs, virt] = await page.locator(".opening thead th").allInnerTexts();
    assert.match(gateway ?? "", /gateway[^]*1,000 MHz, measured/);
    assert.match(logs ?? "", /1,200 MHz, given/);
    assert.match(virt ?? "", /emulator\s*quick run/);
    const row = page.locator(".opening tr", { hasText: "Dhrystone" });
    assert.match(await row.locator("td").nth(1).innerText(), /7,020[^]*3\.51x[^]*5\.85[^]*2\.9\dx/);
    assert.deepEqual(await row.locator(".winner b").allInnerTexts(), ["10,000", "10"]);
    assert.notEqual(
      await styleOf(row.locator(".winner").first(), "background-color"),
      await styleOf(row.locator(".raw").first(), "background-color"),
    );
    assert.match(await textOf(page, ".leads"), /Integer.*virt \(emulator\) leads.*Memory/s);
    const leads = await boxOf(page.locator(".leads"));
    assert.ok(leads.y + leads.height <= 720, "the leads need no scrolling");
    assert.deepEqual(await crampedFigures(page), []);
    assert.match(await textOf(page, ".warnings"), /the run was too short/);
    assert.equal(await page.locator("section:visible").count(), 2);

    await row.locator("sup a").first().click();
    await page.waitForSelector(".marks :target");
    assert.match(await textOf(page, ".marks :target"), /forbids inlining/);
  });

  await pageTest("folds details", "two_surveys.html", async (page) => {
    assert.equal(await page.locator(".verdict").first().isVisible(), false);
    await page.getByText("Every shared figure").click();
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
    await unfold(page);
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
    assert.equal(await textOf(page, ".opening thead a"), MARKUP);
    assert.equal(await page.locator("img, script").count(), 0);
  });

  await pageTest("follows the dark scheme", "three_boards.html", async (page) => {
    const paper = () => styleOf(page.locator("body"), "background-color");
    const light = await paper();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await paper(), light);
    await checkBars(page);
  });

  for (const fixture of ["three_boards.html", "two_surveys.html"]) {
    await pageTest(`fits a phone: ${fixture}`, fixture, checkPhone, { viewport: PHONE });
  }
  await pageTest("prints on one sheet", "three_boards.html", checkPrint, { viewport: PAPER });

  await pageTest("has room for six boards", "six_boards.html", async (page) => {
    assert.deepEqual(await crampedFigures(page), []);
    await page.setViewportSize(PHONE);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.width);
    await page.emulateMedia({ media: "print" });
    await page.setViewportSize(PAPER);
    assert.deepEqual(await crampedFigures(page), []);
  });
});
