import assert from "node:assert/strict";
import type { Locator, Page } from "playwright-core";
import colours from "../../host/viewer/comparison/colours.json";
import { ODD, runDiff, writeDiff } from "./diff_pages";
import {
  click,
  colourAt,
  facts,
  hover,
  press,
  reload,
  ROW_HEIGHT,
  travel,
  zoom,
} from "./graph_page";
import { browserSuite, MARKUP, matchedBy, type PageTest, settle, textOf } from "./harness";

const { light } = colours;

/** Of "release", from left to right below main. */
const FRESH = 0.05;
const GONE = 0.17;
const IDLE = 0.3;
const PARSE = 0.5;
const SEND = 0.8;

const column = (page: Page, name: string) => page.locator(`#table-rows .${name}`).allTextContents();
const sortBy = (page: Page, name: string) => page.click(`#table-head button[value="${name}"]`);
const hex = (pixel: number[]) =>
  "#" + pixel.slice(0, 3).map((part) => part.toString(16).padStart(2, "0")).join("");

/** The colours at the top of a box, with its edge. */
async function coloursOf(page: Page, share: number, row: number): Promise<Set<string>> {
  const read = (canvas: HTMLCanvasElement, [x, y]: number[]) =>
    Array.from(canvas.getContext("2d")?.getImageData(x * canvas.width, y, 16, 4).data ?? []);
  await settle(page);
  const bytes = await page.locator("#graph").evaluate(read, [share, row * ROW_HEIGHT]);
  return new Set(Array.from({ length: bytes.length / 4 }, (_, at) => hex(bytes.slice(4 * at))));
}

interface Row {
  name: string;
  status: string;
  within_noise: boolean;
  self_within_noise: boolean;
}

async function pictureTests(test: PageTest): Promise<void> {
  await test("shows every kind of change, as wide as its mean", "release.html", async (page) => {
    assert.ok((await coloursOf(page, FRESH, 2)).has(light.added.edge));
    assert.ok((await coloursOf(page, GONE, 2)).has(light.removed.edge));
    assert.ok((await coloursOf(page, IDLE, 2)).has(light.noise.ground));
    assert.equal(hex(await colourAt(page, PARSE, 2)), light.grew[3]);
    assert.equal(hex(await colourAt(page, SEND, 2)), light.shrank[3]);
    assert.equal(hex(await colourAt(page, 0.5, 1)), light.same);
    const edges = [0.1, 0.25, 0.355, 0.655];
    const names = ["fresh", "gone", "idle", "parse", "send"];
    for (const [index, edge] of edges.entries()) {
      assert.equal(await hover(page, edge - 0.005, 2), names[index]);
      assert.equal(await hover(page, edge + 0.005, 2), names[index + 1]);
    }
    assert.match(await textOf(page, "#legend"), /noise.*added.*removed.*mean of before and after/);
  });

  await test("draws 4 samples against 0 as noise", "few.html", async (page) => {
    for (const share of [0.015, 0.055]) {
      const found = await coloursOf(page, share, 2);
      assert.ok(found.has(light.noise.ground));
      for (const colour of found) assert.ok(colour >= light.noise.mark, `${colour} is too strong`);
    }
    assert.equal(await hover(page, 0.02, 2), "fresh");
    assert.equal((await facts(page))[2], "~+8.00 points, within noise");
    assert.equal(await page.locator("#table-rows [data-status]").count(), 0);
  });

  await test("gives no sign to what rounds to nothing", "tiny.html", async (page) => {
    assert.deepEqual((await column(page, "total")).sort(), ["0", "~0.00", "~0.00"]);
    assert.doesNotMatch(await page.innerText("body"), /[-−+]0\.00\b/);
  });

  await test("has a box for each only callee", "chain.html", async (page) => {
    for (const [index, name] of ["one", "two", "six"].entries()) {
      assert.equal(await hover(page, 0.39, 2 + index), name);
    }
    await hover(page, 0.2, 3);
    const figures = ["30.00% · 300 samples", "50.00% · 500 samples", "+20.00 points"];
    assert.deepEqual(await facts(page), [...figures, "0.00% → 0.00% (0)"]);
  });

  await test("merges what the terminal merges", "pieces.html", async (page) => {
    assert.equal(await hover(page, 0.2, 2), "libz.so (no symbols)");
    assert.equal(await hover(page, 0.7, 2), "parse");
    assert.equal((await facts(page))[3], "50.00% → 80.00% (+30.00)");
    assert.equal(await page.locator("#extent").evaluate((at) => at.clientHeight), 3 * ROW_HEIGHT);
  });

  await test("matches folded text with threads", "mixed.html", async (page) => {
    assert.equal(await matchedBy(page, "^parse$"), "100.00% → 30.00% matched");
    assert.equal(await hover(page, 0.2, 1), "gateway");
    assert.deepEqual((await facts(page))[0], "30.00% · 300 samples");
  });

  await test("keeps odd names as text", "odd.html", async (page) => {
    const added = await page.locator('#table-rows [data-status="added"]').allTextContents();
    assert.deepEqual(added.sort(), [...ODD].sort());
    assert.equal(await page.title(), MARKUP);
    assert.equal(await page.locator("img").count(), 0);
  });

  await test(
    "leaves the graph room in a small dark window",
    "board.html",
    async (page) => {
      const graph = await page.locator("#scroller").boundingBox();
      assert.ok(graph && graph.height >= 160 && graph.y + graph.height <= 600, `${graph?.height}`);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 800);
      assert.equal(hex(await colourAt(page, 0.5, 0)), colours.dark.same);
    },
    { viewport: { width: 800, height: 600 }, colorScheme: "dark" },
  );
}

async function verdictTests(test: PageTest): Promise<void> {
  await test("opens with the terminal's verdict", "amounts.html", async (page, path) => {
    const printed = runDiff(path).replace(/\s+/g, " ");
    const sentences = await page.locator("#diff-verdict :is(p, li)").allTextContents();
    for (const sentence of sentences) assert.ok(printed.includes(sentence.trim()), sentence);
    assert.match(sentences.join(" "), /total .* rose by 50\.0%/);
    await page.locator("#diff-verdict button", { hasText: "parse" }).first().click();
    const total = /^300,000,000 → 900,000,000 nanoseconds total \(\+600,000,000\)/;
    assert.match(await textOf(page, "#pivot-costs"), total);
  });

  await test(
    "agrees with the terminal on the order, and on what is noise",
    "drawn.html",
    async (page, path) => {
      const rows = (JSON.parse(runDiff(path, "--json")) as { functions: Row[] }).functions;
      assert.deepEqual(
        await column(page, "name"),
        rows.map(({ name }) => name),
      );
      for (const [cost, key] of [
        ["total", "within_noise"],
        ["self", "self_within_noise"],
      ] as const) {
        const standsOut = (await column(page, cost)).map((text) => /^[+−]/.test(text));
        assert.deepEqual(
          standsOut,
          rows.map((row) => !row[key]),
        );
        assert.ok(standsOut.includes(true) && standsOut.includes(false));
      }
    },
    { viewport: { width: 1280, height: 5200 } },
  );
}

async function exploringTests(test: PageTest): Promise<void> {
  await test("zooms, searches, and follows its URL", "release.html", async (page) => {
    await zoom(page, GONE, 2);
    assert.equal(await textOf(page, "#zoomed"), "30.00% → 0.00% in gone");
    assert.equal(await matchedBy(page, "go"), "30.00% → 0.00% matched");
    await reload(page);
    assert.equal(await hover(page, 0.99, 2), "gone");
    assert.deepEqual(await column(page, "name"), ["gone"]);
    await travel(page, -2);
    await page.waitForSelector("#reset:disabled");
    assert.equal(await page.inputValue("#search"), "");
    assert.equal(await matchedBy(page, "parse|copy"), "20.00% → 40.00% matched");
    assert.equal(await matchedBy(page, "all"), "No match");
  });

  await test("pivots and inverts, by pointer and keys", "release.html", async (page) => {
    assert.equal(await press(page, "ArrowDown", "ArrowDown", "ArrowLeft"), "parse");
    await press(page, "Enter");
    const costs = "20.00% → 40.00% total (+20.00) · 10.00% → 10.00% self (0)";
    assert.equal(await textOf(page, "#pivot-costs"), costs);
    assert.equal(await hover(page, 0.5, 0), "main");
    assert.equal((await facts(page))[2], "+20.00 points", "of the caller, only this part");
    await page.click("#view [value=inverted]");
    assert.equal(await hover(page, 0.4, 1), "copy");
    await click(page, 0.6, 1);
    assert.match(await textOf(page, "#pivot-costs"), /^30\.00% → 0\.00% total \(−30\.00\)/);
  });

  await test("lists the largest change first, and sorts", "release.html", async (page) => {
    const largestFirst = ["gone", "copy", "fresh", "parse", "send", "idle", "main"];
    assert.deepEqual(await column(page, "name"), largestFirst);
    assert.deepEqual((await column(page, "total-before")).slice(0, 3), ["30.00%", "10.00%", "–"]);
    assert.equal(await page.getAttribute("#table-rows [title=gone]", "data-status"), "removed");
    await sortBy(page, "total-after");
    assert.deepEqual((await column(page, "name")).slice(0, 3), ["main", "parse", "copy"]);
    await sortBy(page, "self");
    await sortBy(page, "self");
    assert.deepEqual((await column(page, "self")).slice(0, 2), ["−30.00", "−11.00"]);
    await sortBy(page, "self-before");
    assert.deepEqual((await column(page, "name")).slice(0, 2), ["send", "gone"]);
    await sortBy(page, "self-before");
    await sortBy(page, "self-before");
    assert.deepEqual(await column(page, "name"), largestFirst);
  });

  await test("filters both sides by name, whatever their ids", "board.html", async (page) => {
    const options = (id: string) => page.locator(`#${id} option`).allTextContents();
    assert.deepEqual(await options("pid"), ["All processes", "gateway", "logger"]);
    assert.equal(await page.isVisible("#timeline"), false);
    await page.selectOption("#pid", { label: "gateway" });
    assert.deepEqual(await options("tid"), ["All threads", "gateway", "uplink"]);
    assert.equal(await matchedBy(page, "parse"), "20.00% → 42.86% matched");
    await page.selectOption("#tid", { label: "gateway" });
    assert.equal(await textOf(page, "#matched"), "30.00% → 56.25% matched");
    await page.selectOption("#cpu", "0");
    assert.equal(await textOf(page, "#matched"), "100.00% → 100.00% matched");

    await page.click("#clear-filters");
    await page.selectOption("#tid", { label: "rotate" });
    assert.equal(await matchedBy(page, "compress"), "0.00% → 10.00% matched");
    assert.match(await textOf(page, "#range-note"), /^Only after/);
    assert.equal(await page.getAttribute("#table-rows [title=compress]", "data-status"), "added");
  });

  await test("finds a program by its name", "board.html", async (page) => {
    assert.equal(await matchedBy(page, "logger"), "25.00% → 30.00% matched (threads)");
    assert.match((await column(page, "name")).sort().join(), /^compress,flush,loop,start[^,]*$/);
    assert.equal(await matchedBy(page, "upli"), "25.00% → 16.67% matched (threads)");
  });

  await test("tells the work() of forty programs apart", "programs.html", async (page) => {
    assert.equal(await page.getAttribute("#table-rows .name", "title"), "work (prog17)");
    assert.match((await column(page, "name"))[0], /prog17/);
    assert.equal(await matchedBy(page, "prog17"), "2.50% → 22.00% matched (threads)");
  });
}

const box = (page: Page, text: string) => page.locator("#graph > *", { hasText: text });
const shade = (page: Page, name: string) => box(page, name).getAttribute("class");

/** The share of the graph's width, in percent. */
async function widthOf(page: Page, name: string): Promise<number> {
  const width = async (of: Locator) => (await of.boundingBox())?.width ?? 0;
  return Math.round((100 * (await width(box(page, name)))) / (await width(box(page, "all"))));
}

async function svgTests(test: PageTest): Promise<void> {
  await test(
    "SVG shows every kind of change with scripts off",
    "release.svg",
    async (page) => {
      for (const [name, style, width] of [
        ["− gone", "removed", 15],
        ["+ fresh", "added", 10],
        ["parse", "grew3", 30],
        ["send", "shrank3", 34],
        ["idle", "noise", 10],
        ["main", "same", 100],
      ] as const) {
        assert.equal(await shade(page, name), style, name);
        assert.ok(Math.abs((await widthOf(page, name)) - width) <= 1, name);
      }
    },
    { javaScriptEnabled: false },
  );

  await test("SVG zooms, searches and has the page's colours", "release.svg", async (page) => {
    const rect = box(page, "parse").locator("rect");
    const fill = await rect.evaluate((at) => getComputedStyle(at).fill);
    assert.equal(hex((fill.match(/\d+/g) ?? []).map(Number)), light.grew[3]);
    await box(page, "parse").hover();
    const figures = "total 20.00% → 40.00%, +20.00; self 10.00% → 10.00%, 0";
    assert.equal(await textOf(page, "#details"), `parse (changed: ${figures})`);
    await box(page, "gone").click();
    assert.equal(await widthOf(page, "gone"), 100);
    assert.equal(await box(page, "fresh").isVisible(), false);
    await page.click("#reset");
    assert.equal(await widthOf(page, "gone"), 15);
    assert.equal(await matchedBy(page, "parse|copy"), "20.00% → 40.00% matched");
    assert.equal(await page.locator(".match").count(), 2);
    assert.equal(await matchedBy(page, "gone"), "30.00% → 0.00% matched");
    assert.equal(await matchedBy(page, "all"), "No match");
  });

  await test("SVG draws 4 samples against 0 as noise", "few.svg", async (page) => {
    for (const name of ["fresh", "gone"]) {
      assert.equal(await shade(page, name), "noise");
      assert.doesNotMatch((await box(page, name).locator("text").textContent()) ?? "", /^[+−]/);
    }
  });

  await test("SVG keeps odd names as text", "odd.svg", async (page) => {
    for (const name of ODD) assert.equal(await shade(page, `+ ${name}`), "added");
    assert.equal(await page.title(), MARKUP);
    assert.equal(await page.locator("img, parsererror").count(), 0);
  });
}

browserSuite(
  "the diff",
  async (test) => {
    for (const tests of [pictureTests, verdictTests, exploringTests, svgTests]) await tests(test);
  },
  writeDiff,
);
