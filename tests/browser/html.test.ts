import assert from "node:assert/strict";
import { statSync } from "node:fs";
import type { Page } from "playwright-core";
import * as harness from "./harness";
import { MARKUP, matchedBy, ODD_NAMES, textOf } from "./harness";

const ROW_HEIGHT = 20;

/** Moves to a share of the graph's width in a row, and gives the name that the tooltip shows. */
async function hover(page: Page, share: number, row: number): Promise<string> {
  const canvas = await page.locator("#graph").boundingBox();
  assert.ok(canvas);
  await page.mouse.move(canvas.x + share * canvas.width, canvas.y + (row + 0.5) * ROW_HEIGHT);
  return (await page.isVisible("#tooltip")) ? textOf(page, "#tooltip strong") : "";
}

async function click(page: Page, share: number, row: number): Promise<void> {
  await hover(page, share, row);
  await page.mouse.down();
  await page.mouse.up();
}

async function press(page: Page, ...keys: string[]): Promise<string> {
  for (const key of keys) await page.keyboard.press(key);
  return textOf(page, "#tooltip strong");
}

/** The red, green, blue and alpha near the top of a row, clear of any label. */
function colourAt(page: Page, share: number, row: number): Promise<number[]> {
  const read = (canvas: HTMLCanvasElement, [x, y]: number[]) => {
    const context = canvas.getContext("2d");
    const pixel = context?.getImageData(x * canvas.width, y * devicePixelRatio, 1, 1);
    return Array.from(pixel?.data ?? []);
  };
  return page.locator("#graph").evaluate(read, [share, row * ROW_HEIGHT + 2]);
}

const facts = (page: Page) => page.locator("#tooltip dd").allTextContents();

harness.browserSuite("the HTML page", async (test) => {
  await test("says what was profiled and what is missing", "gateway.html", async (page) => {
    assert.equal(await textOf(page, "h1"), "gateway on board-7");
    assert.equal(await textOf(page, "#board"), "Test board · riscv64 · Linux 6.12.0");
    assert.match(await textOf(page, "#summary"), /^cpu-clock at 99 Hz · 10.0 s · 1,000 samples/);
    assert.match(await page.innerText("#caveats"), /lost 12 samples.*5.0% of.*libz.so has no/s);
  });

  await test("describes the box under the pointer", "gateway.html", async (page) => {
    assert.equal(await hover(page, 0.2, 3), "parse");
    const parse = ["30.00% · 300 samples", "5.00% · 50 samples", "/usr/bin/app", "src/app.c:7"];
    assert.deepEqual(await facts(page), parse);
    assert.equal(await hover(page, 0.2, 4), "next_token");
    assert.equal((await facts(page)).at(-1), "inlined");
    assert.equal(await hover(page, 0.8, 5), "ksys_write");
    assert.equal((await facts(page)).at(-1), "kernel");
    assert.equal(await hover(page, 0.33, 4), "", "parse's own time has no box");
  });

  await test("zooms on a click, and back by a caller or Reset", "gateway.html", async (page) => {
    await click(page, 0.2, 3);
    assert.equal(await textOf(page, "#zoomed"), "30.00% in parse");
    assert.equal(await hover(page, 0.32, 4), "malloc");
    assert.equal(await hover(page, 0.34, 4), "next_token");
    await click(page, 0.5, 2);
    assert.equal(await textOf(page, "#zoomed"), "80.00% in main");
    await page.click("#reset");
    assert.equal(await hover(page, 0.9, 1), "worker");
  });

  await test("gives a search's share and paints its matches", "gateway.html", async (page) => {
    const [malloc, parse] = [await colourAt(page, 0.1, 4), await colourAt(page, 0.1, 3)];
    await matchedBy(page, "malloc");
    assert.notDeepEqual(await colourAt(page, 0.1, 4), malloc);
    assert.deepEqual(await colourAt(page, 0.1, 3), parse);
    await harness.checkSearches(page);
  });

  await test("works by keyboard alone", "gateway.html", async (page) => {
    assert.equal(await press(page, "ArrowDown", "ArrowDown", "ArrowDown"), "parse");
    assert.equal(await press(page, "ArrowRight", "ArrowRight", "ArrowLeft", "Enter"), "route");
    assert.equal(await textOf(page, "#zoomed"), "30.00% in route");
    assert.equal(await press(page, "Backspace"), "main");
    assert.equal(await press(page, "ArrowUp"), "gateway");
    await press(page, "Escape", "/", "s", "u", "m");
    assert.equal(await textOf(page, "#zoomed"), "");
    assert.equal(await textOf(page, "#matched"), "15.00% matched");
  });

  await test(
    "follows the screen's density and colour scheme",
    "gateway.html",
    async (page) => {
      const density = (canvas: HTMLCanvasElement) => canvas.width / canvas.clientWidth;
      assert.equal(await page.locator("#graph").evaluate(density), 2);
      const [red, , , alpha] = await colourAt(page, 0.5, 0);
      assert.ok(red < 80 && alpha === 255);
    },
    { deviceScaleFactor: 2, colorScheme: "dark" },
  );

  await test("keeps odd names as text", "odd.html", async (page) => {
    for (const [index, name] of ODD_NAMES.entries()) {
      await click(page, (index + 0.5) / ODD_NAMES.length, 2);
      assert.equal(await textOf(page, "#zoomed"), `16.67% in ${name}`);
      assert.equal(await hover(page, 0.99, 2), name);
      await page.click("#reset");
    }
    for (const selector of ["h1", "#board", "#caveat-list li"]) {
      assert.equal(await textOf(page, selector), MARKUP);
    }
    await harness.checkOddNamesStayText(page);
  });

  await test("scrolls to the leaf of a stack 20,000 deep", "deep.html", async (page) => {
    await page.locator("#scroller").evaluate((scroller) => {
      scroller.scrollTop = scroller.scrollHeight;
      return new Promise((done) => scroller.addEventListener("scroll", () => done(0)));
    });
    const height = await page.locator("#graph").evaluate((canvas) => canvas.clientHeight);
    const lastRow = height / ROW_HEIGHT - 1;
    assert.equal((await colourAt(page, 0.5, lastRow))[3], 255);
    await click(page, 0.5, lastRow);
    assert.equal(await textOf(page, "#zoomed"), "75.00% in level_19999");
  });

  await test("zooms into a box narrower than a pixel", "wide.html", async (page) => {
    assert.equal((await colourAt(page, 0.5, 2))[3], 255);
    await click(page, 0.5, 2);
    assert.match(await textOf(page, "#zoomed"), /^0.02% in caller_/);
    assert.equal(await hover(page, 0.9, 3), "leaf");
  });

  await test("holds a million samples in under 10 MB", "large.html", async (page, path) => {
    assert.ok(statSync(path).size < 10e6);
    assert.equal(await hover(page, 0.5, 1), "server");
    assert.equal((await facts(page))[0], "100.00% · 1,000,000 samples");
  });

  await test("says that an empty profile is empty", "empty.html", async (page) => {
    assert.equal(await textOf(page, "#message"), "No samples were recorded.");
    await page.keyboard.press("ArrowDown");
    assert.equal(await matchedBy(page, "."), "No match");
    assert.doesNotMatch(await page.innerText("body"), /NaN|undefined/i);
  });
});
