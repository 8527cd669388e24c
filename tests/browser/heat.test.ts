// The heat map, comparing a selection with the rest, and the page of a day.

import assert from "node:assert/strict";
import { statSync } from "node:fs";
import type { Page } from "playwright-core";
import { boxOf, colourAt, facts, hover, open, press, reload, setting, travel } from "./graph_page";
import { browserSuite, type PageTest, settle, textOf } from "./harness";

const LABEL_WIDTH = 150;
const AXIS_HEIGHT = 15;
/** Of the fixture "quiet_day". */
const SPIKE = { second: 51_234, text: /^\d+ samples in 51234.00–51235.00 s$/ };

/** Shares of the cells' width and height. */
type Place = [across: number, down: number];

const column = (page: Page, name: string) => page.locator(`#table-rows .${name}`).allTextContents();

/** Of a second, on a map that begins at 0. */
function placeOf(second: number, columnSeconds: number, columns: number): Place {
  const at = second / columnSeconds;
  return [(Math.floor(at) + 0.5) / columns, at % 1];
}

async function pointAt(page: Page, [across, down]: Place): Promise<void> {
  const { x, y, width, height } = await boxOf(page, "#heat-map");
  const [left, top] = [x + LABEL_WIDTH, y + AXIS_HEIGHT];
  await page.mouse.move(left + across * (x + width - left), top + down * (y + height - top));
}

async function drag(page: Page, from: Place, to: Place): Promise<void> {
  await pointAt(page, from);
  await page.mouse.down();
  await pointAt(page, to);
  await page.mouse.up();
  await settle(page);
}

/** The colours of a row of pixels, as sums of red, green and blue. */
async function lightnessAt(page: Page, place: Place, pixels = 1): Promise<number[]> {
  const read = (canvas: HTMLCanvasElement, [across, down, left, top, count]: number[]) => {
    const [x, y] = [left + across * (canvas.width - left), top + down * (canvas.height - top)];
    const data = canvas.getContext("2d")?.getImageData(x, y, count, 1).data ?? [];
    return Array.from({ length: count }, (_, i) => data[4 * i] + data[4 * i + 1] + data[4 * i + 2]);
  };
  await settle(page);
  return page.locator("#heat-cells").evaluate(read, [...place, LABEL_WIDTH, AXIS_HEIGHT, pixels]);
}

async function shortTests(test: PageTest): Promise<void> {
  const at = (second: number) => placeOf(second, 1, 10);

  await test("is switched on, and follows the filters", "phases.html", async (page) => {
    assert.equal(await page.isVisible("#heat"), false);
    await page.click("#show-heat");
    assert.equal(await textOf(page, "#heat-scale"), "0 to 10 samples in a cell of 0.05 s");
    await pointAt(page, at(2.52));
    assert.equal(await textOf(page, "#tooltip strong"), "At 2.5 s");
    assert.deepEqual(await facts(page), ["10 samples"]);
    await page.selectOption("#tid", { label: "logger (20)" });
    const [[idle], [busy]] = [await lightnessAt(page, at(2.52)), await lightnessAt(page, at(7.52))];
    assert.ok(busy < idle - 300, `${busy} against ${idle}`);
    await page.selectOption("#tid", "");
    await page.selectOption("#measure", "cache-misses");
    assert.equal(await page.isVisible("#heat"), false, "one sample has no length");
  });

  await test("selects the timeline's range by a drag", "phases.html", async (page) => {
    await page.click("#show-heat");
    await drag(page, at(8.47), at(6.52));
    assert.equal(await textOf(page, "#filtered"), "400 samples in 6.50–8.50 s");
    assert.deepEqual(await column(page, "name"), ["flush", "serve", "main"]);
    await page.focus("#timeline");
    await press(page, "ArrowRight");
    assert.equal(await textOf(page, "#filtered"), "400 samples in 7.00–9.00 s");
    const [[left], [chosen]] = [await lightnessAt(page, at(6.7)), await lightnessAt(page, at(8.7))];
    assert.ok(left > chosen, "what is not selected is veiled");
    await travel(page, -2);
    assert.equal(await textOf(page, "#filtered"), "", "a drag is one step of history");
  });

  await test("works by keyboard alone", "phases.html", async (page) => {
    await page.click("#show-heat");
    await page.focus("#timeline");
    assert.equal(await press(page, "Tab"), "At 0 s");
    assert.equal(await press(page, "ArrowRight", "ArrowDown", "Enter"), "At 1.05 s");
    assert.equal(await textOf(page, "#filtered"), "10 samples in 1.0500–1.1000 s");
    await press(page, "Shift+ArrowRight", "Shift+ArrowUp", "c");
    assert.equal(await textOf(page, "#filtered"), "200 samples in 1.05–2.05 s");
    assert.equal(await page.getAttribute("#compare", "aria-pressed"), "true");
    await press(page, "Escape");
    assert.equal(await page.isVisible("#compare"), false);
  });

  await test("tells missing samples from an idle time", "gaps.html", async (page) => {
    await page.click("#show-heat");
    for (const [second, words] of [
      [3.52, "All samples missing"],
      [6.52, "Some samples missing"],
      [19.52, "Not recorded"],
      [11.52, undefined],
    ] as const) {
      await pointAt(page, placeOf(second, 1, 21));
      assert.equal((await facts(page))[1], words);
      const colours = new Set(await lightnessAt(page, placeOf(second, 1, 21), 14));
      assert.equal(colours.size > 1, !!words, `the pattern at ${second} s`);
    }
  });

  await test("shows only the running part of wall time", "wall.html", async (page) => {
    await page.click("#show-heat");
    await pointAt(page, placeOf(0.52, 1, 11));
    assert.deepEqual(await facts(page), ["50.0 ms"]);
    await pointAt(page, placeOf(4.52, 1, 11));
    assert.deepEqual(await facts(page), ["0 µs"]);
  });
}

async function comparisonTests(test: PageTest): Promise<void> {
  await test("colours and ranks by the change in share", "phases.html", async (page) => {
    await open(page, "from=4&to=6");
    await page.click("#compare");
    assert.deepEqual((await column(page, "name")).slice(0, 2), ["compress", "flush"]);
    assert.deepEqual(await column(page, "self"), ["+25.00", "−25.00", "–", "–", "0", "0"]);
    assert.equal(await hover(page, 0.9, 4), "compress");
    const [rest, selection, change] = await facts(page);
    assert.match(rest, /^25\.00% · \d+ samples$/);
    assert.deepEqual([selection, change], ["50.00% · 200 samples", "+25.00 points"]);
    await page.mouse.move(0, 0);
    assert.deepEqual(await colourAt(page, 0.9, 4), [0xe8, 0x6a, 0x58, 255]);
    assert.deepEqual(await colourAt(page, 0.2, 4), [0xde, 0xdb, 0xd5, 255]);
    assert.match(await textOf(page, "#legend"), /^Change in share.*not in the rest/);

    await page.click("#table-rows [title=main]");
    await reload(page);
    assert.equal(await hover(page, 0.5, 3), "main");
    assert.match((await facts(page))[0], /^75\.00% /);
    assert.equal((await facts(page))[2], "−25.00 points");
    await press(page, "c");
    assert.equal((await column(page, "self"))[0], "50.00%");
    assert.match(await textOf(page, "#legend"), /^Self cost/);
  });

  await test("is quiet about what few samples say", "phases.html", async (page) => {
    await open(page, "from=5&to=5.02&compare=rest");
    assert.equal(await hover(page, 0.9, 4), "compress");
    assert.equal((await facts(page))[2], "~+20.04 points, within noise");
    await page.mouse.move(0, 0);
    assert.deepEqual(await colourAt(page, 0.9, 4), [0xeb, 0xe8, 0xe3, 255]);
  });

  await test("needs a range, and samples outside it", "phases.html", async (page) => {
    await press(page, "c");
    assert.equal(await setting(page, "compare"), null);
    await open(page, "from=0&to=99&heat=shown&heatFrom=x&heatTo=-4");
    await press(page, "/", "c");
    assert.equal(await setting(page, "compare"), null, "a letter of a search is no command");
    await page.click("#compare");
    assert.equal(await textOf(page, "#range-note"), "The rest has no samples");
    assert.doesNotMatch(await page.innerText("body"), /NaN|undefined/);
  });
}

async function dayTests(test: PageTest): Promise<void> {
  const at = (second: number) => placeOf(second, 300, 289);

  await test("sums a day, and says what is estimated", "quiet_day.html", async (page, path) => {
    assert.ok(statSync(path).size < 6e6, `${statSync(path).size} bytes`);
    assert.match(await textOf(page, "#caveat-line"), /samples are summed.* exact to \d/);
    const samples = /[\d,]+ samples/.exec(await textOf(page, "#summary"))?.[0];
    await hover(page, 0.5, 0);
    assert.equal((await facts(page))[0], `100.00% · ${samples}`);

    await pointAt(page, at(20.2 * 3600));
    assert.equal((await facts(page))[1], "Not recorded");
    await pointAt(page, at(40_005));
    const [inCell] = await facts(page);
    await open(page, "from=40000&to=40010");
    assert.equal(await textOf(page, "#filtered"), `${inCell} in 40000.00–40010.00 s`);
    assert.equal(await textOf(page, "#range-note"), "100% estimated");
  });

  await test("shows and picks one second of a day", "quiet_day.html", async (page) => {
    const [spike] = await lightnessAt(page, at(SPIKE.second + 1));
    const [usual] = await lightnessAt(page, at(SPIKE.second + 601));
    assert.ok(spike < usual - 300, `${spike} against ${usual}`);
    await drag(page, at(SPIKE.second + 301), at(SPIKE.second + 301));
    assert.match(await textOf(page, "#filtered"), SPIKE.text, "a near miss is enough");
    assert.equal(await page.isVisible("#range-note"), false);
    await press(page, "c");
    assert.equal((await column(page, "name"))[0], "rebuild_index");

    for (let i = 0; i < 5; i++) await page.click("#heat-in");
    assert.match(await textOf(page, "#heat-scale"), /in a cell of 0.05 s$/);
    await page.focus("#heat-map");
    assert.match(await press(page, "ArrowDown"), /^At 14 h 13 min 54\.\d+ s$/);
    await press(page, "Escape", "0", "p");
    assert.match(await textOf(page, "#heat-scale"), /in a cell's busiest 1 s$/);
    assert.match(await textOf(page, "#filtered"), SPIKE.text);
  });

  await test(
    "leaves the graph in sight in a small dark window, and prints light",
    "quiet_day.html",
    async (page) => {
      await page.click("#heat-peak");
      await page.click("#compare");
      const graph = await boxOf(page, "#scroller");
      assert.ok(graph.height >= 120 && graph.y + graph.height <= 600, JSON.stringify(graph));
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 800);
      const [dark] = await lightnessAt(page, [0.3, 0.5]);
      await page.emulateMedia({ media: "print" });
      assert.ok((await lightnessAt(page, [0.3, 0.5]))[0] > dark + 300);
    },
    { viewport: { width: 800, height: 600 }, colorScheme: "dark" },
  );
}

browserSuite("the heat map", async (test) => {
  for (const tests of [shortTests, comparisonTests, dayTests]) await tests(test);
});
