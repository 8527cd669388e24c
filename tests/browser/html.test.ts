import assert from "node:assert/strict";
import { statSync } from "node:fs";
import {
  boxOf,
  click,
  colourAt,
  facts,
  hover,
  press,
  reload,
  ROW_HEIGHT,
  zoom,
} from "./graph_page";
import * as harness from "./harness";
import { MARKUP, matchedBy, ODD_NAMES, textOf } from "./harness";

harness.browserSuite("the HTML page", async (test) => {
  await test("says what was profiled and what is missing", "gateway.html", async (page) => {
    assert.equal(await textOf(page, "h1"), "gateway on board-7");
    assert.equal(await textOf(page, "#board"), "Test board · riscv64 · Linux 6.12.0");
    assert.match(await textOf(page, "#summary"), /^cpu-clock at 99 Hz · 10.0 s · 1,000 samples/);
    assert.match(await textOf(page, "#summary"), /12 lost · 5.00% in code without symbols$/);
    await page.click("#caveats summary");
    assert.match(await page.innerText("#caveat-list"), /lost 12 samples.*libz.so has no.*5.0% of/s);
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

  await test("zooms on a Shift-click, and back by a caller", "gateway.html", async (page) => {
    await zoom(page, 0.2, 3);
    assert.equal(await textOf(page, "#zoomed"), "30.00% in parse");
    assert.equal(await hover(page, 0.32, 4), "malloc");
    assert.equal(await hover(page, 0.34, 4), "next_token");
    await zoom(page, 0.5, 2);
    assert.equal(await textOf(page, "#zoomed"), "80.00% in main");
    await page.click("#reset");
    assert.equal(await hover(page, 0.9, 1), "worker");
    await page.click("#click [value=zoom]");
    await click(page, 0.2, 3);
    assert.equal(await textOf(page, "#zoomed"), "30.00% in parse", "a plain click can zoom too");
  });

  await test("saturates a box by its self cost", "gateway.html", async (page) => {
    const saturation = async (share: number, row: number) => {
      const [red, , blue] = await colourAt(page, share, row);
      return red - blue;
    };
    const [main, parse] = [await saturation(0.2, 2), await saturation(0.2, 3)];
    assert.ok(main < parse && parse < (await saturation(0.45, 4)));
  });

  await test("highlights a function's other boxes and its row", "gateway.html", async (page) => {
    const [otherMalloc, route] = [await colourAt(page, 0.45, 4), await colourAt(page, 0.45, 3)];
    assert.equal(await hover(page, 0.1, 4), "malloc");
    const highlighted = await colourAt(page, 0.45, 4);
    assert.notDeepEqual(highlighted, otherMalloc);
    assert.deepEqual(await colourAt(page, 0.45, 3), route);
    assert.equal(await textOf(page, "#table .pointed .name"), "malloc");
    await page.hover("#table-rows [title=route]");
    assert.deepEqual(await colourAt(page, 0.45, 3), highlighted);
    assert.deepEqual(await colourAt(page, 0.45, 4), otherMalloc);
  });

  await test("inverts to self cost and its callers", "gateway.html", async (page) => {
    await page.click("#view [value=inverted]");
    assert.equal(await hover(page, 0.29, 1), "malloc");
    assert.equal((await facts(page))[0], "30.00% · 300 samples");
    assert.equal(await hover(page, 0.19, 2), "route");
    assert.equal(await hover(page, 0.21, 2), "parse");
    assert.equal(await matchedBy(page, "route|malloc"), "40.00% matched");
  });

  await test("animates, unless asked for less motion", "gateway.html", async (page) => {
    // A stopped clock holds a transition at its start, however slow the machine.
    await page.evaluate(() => (performance.now = () => 0));
    await click(page, 0.2, 3);
    assert.equal(await page.getAttribute("#graph", "aria-busy"), "false");
    await page.emulateMedia({ reducedMotion: "no-preference" });
    await page.click("#reset");
    assert.equal(await page.getAttribute("#graph", "aria-busy"), "true");
    await page.evaluate(() => (performance.now = () => 250));
    await page.waitForSelector('#graph[aria-busy="false"]');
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
    assert.equal(await press(page, "ArrowRight", "ArrowRight", "ArrowLeft", "z"), "route");
    assert.equal(await textOf(page, "#zoomed"), "30.00% in route");
    assert.equal(await press(page, "Backspace"), "main");
    assert.equal(await press(page, "ArrowUp"), "gateway");
    await press(page, "Escape", "/", "s", "u", "m");
    assert.equal(await textOf(page, "#zoomed"), "");
    assert.equal(await textOf(page, "#matched"), "15.00% matched");
  });

  await test("zooms on a capital Z, as the hint has it", "gateway.html", async (page) => {
    await press(page, "ArrowDown", "ArrowDown", "Shift+Z");
    assert.equal(await textOf(page, "#zoomed"), "80.00% in main");
  });

  await test("shows where the keys start while it has the focus", "gateway.html", async (page) => {
    const isOutlined = async (row: number) => (await colourAt(page, 0.0005, row + 0.4))[0] < 80;
    assert.equal(await isOutlined(0), true);
    await page.focus("#search");
    assert.equal(await isOutlined(0), false);
    await zoom(page, 0.2, 3);
    await page.mouse.move(0, 0);
    assert.deepEqual([await isOutlined(0), await isOutlined(3)], [false, true]);
  });

  await test("takes a double click as one", "phases.html", async (page) => {
    await page.dblclick("#table-rows [title=load]");
    assert.equal(await textOf(page, "#pivot"), "load");
    await page.click("#reset");
    const { width } = await boxOf(page, "#graph");
    await page.dblclick("#graph", { position: { x: 0.1 * width, y: 3.5 * ROW_HEIGHT } });
    assert.equal(await textOf(page, "#pivot"), "main");
    await page.dblclick("#lanes", { position: { x: 20, y: 8 } });
    assert.equal(await page.inputValue("#tid"), "10");
  });

  await test("scrolls to the chosen thread's lane", "crowd.html", async (page) => {
    const isInSight = async (place: number) => {
      const [sight, all] = [await boxOf(page, "#lane-scroller"), await boxOf(page, "#lane-extent")];
      const top = all.y + (place * all.height) / 30;
      return top >= sight.y - 1 && top + all.height / 30 <= sight.y + sight.height + 1;
    };
    assert.equal(await isInSight(24), false);
    await page.selectOption("#tid", "25");
    assert.equal(await isInSight(24), true);
    await reload(page);
    assert.equal(await isInSight(24), true);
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
      await zoom(page, (index + 0.5) / ODD_NAMES.length, 2);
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
    await zoom(page, 0.5, lastRow);
    assert.equal(await textOf(page, "#zoomed"), "75.00% in level_19999");
  });

  await test("zooms into a box narrower than a pixel", "wide.html", async (page) => {
    assert.equal((await colourAt(page, 0.5, 2))[3], 255);
    await zoom(page, 0.5, 2);
    assert.match(await textOf(page, "#zoomed"), /^0.02% in caller_/);
    assert.equal(await hover(page, 0.9, 3), "leaf");
  });

  await test("holds a million samples in under 10 MB", "large.html", async (page, path) => {
    assert.ok(statSync(path).size < 10e6);
    assert.equal(await hover(page, 0.5, 1), "server");
    assert.equal((await facts(page))[0], "100.00% · 1,000,000 samples");
  });

  await test("hides what folded text lacks", "folded.html", async (page) => {
    assert.equal(await hover(page, 0.5, 1), "main");
    for (const id of ["timeline", "show-timeline", "measure", "pid", "tid", "cpu"]) {
      assert.equal(await page.isVisible(`#${id}`), false, id);
    }
  });

  await test("says that an empty profile is empty", "empty.html", async (page) => {
    assert.equal(await textOf(page, "#message"), "No samples were recorded.");
    await page.keyboard.press("ArrowDown");
    assert.equal(await matchedBy(page, "."), "No match");
    assert.doesNotMatch(await page.innerText("body"), /NaN|undefined/i);
  });
});
