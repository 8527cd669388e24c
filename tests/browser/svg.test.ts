import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { boxOf } from "./graph_page";
import * as harness from "./harness";
import { matchedBy, ODD_NAMES, textOf } from "./harness";

const PUSH_BACK = "std::vector<int, std::allocator<int> >::push_back(int const&)";
// XML has no way to write U+FFFF.
const NAMES = ODD_NAMES.map((name) => name.replace("\uffff", "\\uffff"));

async function box(page: Page, name: string) {
  const titles = await page.locator("#graph title").allTextContents();
  const index = titles.findIndex((title) => title.startsWith(`${name} (`));
  assert.notEqual(index, -1, name);
  return page.locator("#graph > g").nth(index);
}

async function labelOf(page: Page, name: string): Promise<string | null> {
  return (await box(page, name)).locator("text").textContent();
}

/** The share of the graph's width, in percent. */
async function widthOf(page: Page, name: string): Promise<number> {
  const width = async (of: string) =>
    (await (await box(page, of)).locator("rect").boundingBox())?.width ?? 0;
  return Math.round((100 * (await width(name))) / (await width("all")));
}

harness.browserSuite("the SVG", async (test) => {
  await test("finds folded text's first frame", "folded.svg", async (page) => {
    assert.equal(await matchedBy(page, "^main$"), "100.00% matched");
  });

  await test(
    "is whole with scripts off",
    "gateway.svg",
    async (page) => {
      assert.equal(await widthOf(page, "parse"), 30);
      assert.equal(await labelOf(page, "parse"), "parse");
      assert.equal(await labelOf(page, PUSH_BACK), "push_back");
      assert.equal(await page.locator("#search").count(), 0);
    },
    { javaScriptEnabled: false },
  );

  await test("zooms, fits its labels again, and goes back", "gateway.svg", async (page) => {
    await (await box(page, "send")).click();
    assert.equal(await textOf(page, "#details"), "send (200 samples, 20.00%; self 0.00%) · app");
    assert.equal(await widthOf(page, PUSH_BACK), 50);
    assert.equal(await labelOf(page, PUSH_BACK), PUSH_BACK);
    assert.equal(await (await box(page, "parse")).isVisible(), false);
    await page.click("#reset");
    assert.equal(await widthOf(page, "parse"), 30);
    assert.equal(await labelOf(page, PUSH_BACK), "push_back");
  });

  await test("gives a search's share and marks its matches", "gateway.svg", async (page) => {
    await matchedBy(page, "malloc");
    assert.deepEqual(await page.locator(".match text").allTextContents(), ["malloc", "malloc"]);
    await harness.checkSearches(page);
  });

  await test("keeps odd names as text", "odd.svg", async (page) => {
    for (const name of NAMES) {
      assert.equal(await labelOf(page, name), name);
      await (await box(page, name)).click();
      assert.equal(await widthOf(page, name), 100);
      assert.equal(await labelOf(page, name), name);
      await page.keyboard.press("Escape");
    }
    await harness.checkOddNamesStayText(page);
  });

  await test(
    "fits a small window, and widens with it",
    "gateway.svg",
    async (page) => {
      await matchedBy(page, "malloc");
      for (const part of ["#search", "#matched", "#graph", "#legend", ".note >> nth=1"]) {
        const { x, y, width, height } = await boxOf(page, part);
        assert.ok(x >= 0 && x + width <= 800 && y + height <= 600, part);
      }
      assert.equal(await widthOf(page, "parse"), 30);
      await page.setViewportSize({ width: 1280, height: 720 });
      const isWide = async () => (await boxOf(page, "#graph")).width > 1160;
      await harness.eventually("it has its full width", isWide);
    },
    { viewport: { width: 800, height: 600 } },
  );

  await test("says when a search cannot see every box", "deep.svg", async (page) => {
    assert.equal(await matchedBy(page, "level_19999"), "No match in the boxes drawn");
  });

  await test("says that an empty profile is empty", "empty.svg", async (page) => {
    assert.equal(await textOf(page, ".empty"), "No samples were recorded.");
  });
});
