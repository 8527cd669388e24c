import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import type { Page } from "playwright-core";
import {
  boxOf,
  click,
  colourAt,
  facts,
  fragmentOf,
  hover,
  open,
  press,
  reload,
  setting,
  travel,
  zoom,
} from "./graph_page";
import { browserSuite, MARKUP, matchedBy, type PageTest, settle, textOf } from "./harness";

const LANE_LABEL_WIDTH = 150;
/** The functions, threads and processes of the fixture "odd_threads", in order. */
const ODD_NAMES = ["</script>", "=1+1", "a<b&c>", "x@y #50%&zoom=z", "处理请求"];

const column = (page: Page, name: string) => page.locator(`#table-rows .${name}`).allTextContents();

/** The name and total of the box at a place. */
async function boxAt(page: Page, share: number, row: number): Promise<string> {
  const name = await hover(page, share, row);
  return name && `${name} ${(await facts(page))[0].split(" ")[2]}`;
}

async function dragRange(page: Page, from: number, to: number): Promise<void> {
  const box = await boxOf(page, "#overview");
  const x = (share: number) => box.x + LANE_LABEL_WIDTH + share * (box.width - LANE_LABEL_WIDTH);
  await page.mouse.move(x(from), box.y + 25);
  await page.mouse.down();
  await page.mouse.move(x(to), box.y + 25, { steps: 3 });
  await page.mouse.up();
  await settle(page);
}

async function pivotTests(test: PageTest): Promise<void> {
  await test("merges a pivot over every place it occurs", "two_mallocs.html", async (page) => {
    for (const share of [0.3, 0.9]) {
      await click(page, share, 4);
      assert.equal(await boxAt(page, 0.5, 4), "malloc 3,000");
      assert.equal(await textOf(page, "#pivot-amount"), "3,000 samples");
      assert.equal(await boxAt(page, 0.65, 2), "bar 2,000");
      assert.equal(await boxAt(page, 0.68, 2), "foo 1,000");
      assert.equal(await boxAt(page, 0.68, 1), "main 1,000");
      await page.click("#reset");
    }
  });

  await test("takes folded text's first frame as a function", "folded.html", async (page) => {
    assert.equal(await boxAt(page, 0.5, 1), "main 3,000");
    assert.equal(await page.isVisible("#timeline"), false);
    await click(page, 0.5, 1);
    assert.equal(await textOf(page, "#pivot-costs"), "100.00% total · 0.00% self");
  });

  await test("counts recursion once", "gateway.html", async (page) => {
    await click(page, 0.6, 5);
    assert.equal(await textOf(page, "#pivot-costs"), "30.00% total · 10.00% self");
    assert.equal(await boxAt(page, 0.99, 1), "main 300");
    assert.equal(await boxAt(page, 0.5, 3), "route 300");
    assert.equal(await boxAt(page, 0.5, 5), "malloc 200");
    assert.equal(await boxAt(page, 0.9, 5), "route 100");
    assert.equal(await boxAt(page, 0.9, 6), "route 100");
  });

  await test("zooms among a pivot's callers", "two_mallocs.html", async (page) => {
    await click(page, 0.3, 4);
    await zoom(page, 0.9, 2);
    await reload(page);
    assert.equal(await textOf(page, "#zoomed"), "33.33% in foo");
    assert.equal(await boxAt(page, 0.1, 1), "main 1,000");
  });

  await test("pivots and crosses sides by keyboard", "gateway.html", async (page) => {
    assert.equal(await press(page, "ArrowDown", "ArrowDown", "ArrowDown", "Enter"), "parse");
    assert.equal(await press(page, "ArrowDown"), "next_token");
    assert.equal(await press(page, "ArrowRight", "Enter", "ArrowUp"), "route");
    assert.equal(await textOf(page, "#pivot"), "malloc");
    assert.equal(await press(page, "Backspace"), "all");
  });
}

async function historyTests(test: PageTest): Promise<void> {
  await test("goes back and forward, with typing as one step", "gateway.html", async (page) => {
    const place = async () => [await textOf(page, "#pivot"), await page.inputValue("#search")];
    await click(page, 0.1, 4);
    await press(page, "/", "s", "u", "m");
    await travel(page, -1);
    assert.deepEqual(await place(), ["malloc", ""]);
    await travel(page, -1);
    assert.deepEqual(await place(), ["", ""]);
    await travel(page, 2);
    assert.deepEqual(await place(), ["malloc", "sum"]);
  });

  await test("is the same after a reload", "phases.html", async (page) => {
    await page.click("#view [value=inverted]");
    await page.selectOption("#pid", "10");
    await page.selectOption("#cpu", "1");
    await dragRange(page, 0.2, 0.8);
    await page.click("#table [value=name]");
    await page.click("#table-rows [title=main]");
    await page.click("#show-timeline");
    await matchedBy(page, "serve|main");
    const before = await page.innerText("body");
    assert.match(before, /100.00% matched.*main.*100.00% total.*samples in 2.0\d–[78]\.\d\d s/s);
    await reload(page);
    assert.equal(await page.innerText("body"), before);
    assert.equal(await page.getAttribute("[value=inverted]", "aria-pressed"), "true");
  });

  await test("explains a URL that does not fit the profile", "phases.html", async (page) => {
    await open(page, "pivot=gone&zoom=%E0%&from=x&measure=no&sort=odd");
    assert.match(await page.innerText("#place"), /gone\s+is not in this profile/);
    assert.equal(await boxAt(page, 0.5, 0), "all 2,000");
    await open(page, `${await fragmentOf(page)}&tid=99`);
    assert.equal(await textOf(page, "#message"), "No samples pass these filters.");
    assert.doesNotMatch(await page.innerText("body"), /NaN|undefined/);
  });
}

async function filterTests(test: PageTest): Promise<void> {
  await test("filters everything by a dragged range", "phases.html", async (page) => {
    await dragRange(page, 0.9, 0.7);
    assert.match(await textOf(page, "#filtered"), /^(39[68]|40[02]) samples in [67]\.\d\d–[89]/);
    assert.deepEqual(await column(page, "name"), ["flush", "serve", "main"]);
    assert.equal(await hover(page, 0.51, 4), "serve");
    assert.equal(await matchedBy(page, "flush"), "50.00% matched");
    await travel(page, -2);
    assert.equal(await boxAt(page, 0.5, 0), "all 2,000", "a drag is one step of history");
  });

  await test("chooses a range and a thread by keyboard", "phases.html", async (page) => {
    await page.focus("#timeline");
    await press(page, "ArrowRight", "Shift+ArrowRight", "ArrowRight");
    assert.equal(await textOf(page, "#filtered"), "200 samples in 0.50–1.50 s");
    await press(page, "ArrowDown", "ArrowDown");
    assert.deepEqual(await column(page, "name"), ["compress", "start_thread"]);
    await press(page, "Escape");
    assert.equal(await textOf(page, "#filtered"), "");
  });

  await test("filters by process, thread and CPU", "phases.html", async (page) => {
    await page.selectOption("#pid", { label: "server (10)" });
    assert.equal(await boxAt(page, 0.5, 0), "all 1,600");
    await page.selectOption("#cpu", { label: "CPU 2" });
    assert.equal(await boxAt(page, 0.99, 4), "compress 600");
    await page.click("#clear-filters");
    await page.selectOption("#tid", { label: "logger (20)" });
    assert.equal(await boxAt(page, 0.99, 4), "flush 400");
    await page.click("#lanes", { position: { x: 20, y: 8 } });
    assert.equal(await textOf(page, "#filtered"), "1,000 samples");
  });

  await test("switches measures and keeps the pivot", "phases.html", async (page) => {
    await page.click("#table-rows [title=load]");
    await page.selectOption("#measure", "cache-misses");
    assert.match(await textOf(page, "#summary"), /^cache-misses · 7 misses/);
    assert.equal(await textOf(page, "#pivot-costs"), "100.00% total · 100.00% self");
  });
}

async function tableTests(test: PageTest): Promise<void> {
  await test("sorts the table and links it to the graph", "gateway.html", async (page) => {
    const first = async (name: string) => (await column(page, name))[0];
    assert.deepEqual([await first("name"), await first("self")], ["malloc", "30.00%"]);
    await page.click("#table [value=total]");
    assert.deepEqual([await first("name"), await first("total")], ["main", "80.00%"]);
    await page.click("#table [value=total]");
    assert.equal(await first("total"), "5.00%");
    await page.click("#table [value=module]");
    await page.click("#table [value=module]");
    assert.equal(await first("module"), "app");
    await click(page, 0.2, 3);
    assert.equal(await textOf(page, "[aria-selected=true] .name"), "parse");
    await page.click("#table-rows [title=send]");
    assert.equal(await boxAt(page, 0.9, 6), "ksys_write 100");
    await matchedBy(page, "write");
    assert.deepEqual(await column(page, "name"), ["write", "ksys_write"]);
  });

  await test("has room for names in a narrow window", "gateway.html", async (page) => {
    await page.setViewportSize({ width: 400, height: 750 });
    await page.waitForFunction(() => {
      const name = document.querySelector("#table-rows .name")?.getBoundingClientRect();
      return name && name.width > 150 && name.right <= innerWidth;
    });
  });

  await test("reaches the 50,000th function and 1,000th thread", "many.html", async (page) => {
    assert.equal(await textOf(page, "#function-count"), "50,000");
    await page.focus("#table-scroller");
    await press(page, "End", "Enter");
    assert.equal(await textOf(page, "#pivot"), "job_149999");
    assert.equal(await textOf(page, "[aria-selected=true] .name"), "job_149999");
    assert.ok((await column(page, "name")).length < 50, "only the rows in sight exist");
    await page.locator("#lane-scroller").evaluate((lanes) => (lanes.scrollTop = 1e6));
    await settle(page);
    await page.click("#lanes", { position: { x: 20, y: 26 } });
    assert.equal(await page.inputValue("#tid"), "1000");
    assert.equal(await textOf(page, "#pivot-costs"), "2.00% total · 2.00% self");
  });

  await test("keeps odd names as text, in the URL too", "odd_threads.html", async (page) => {
    const labels = ODD_NAMES.map((name, index) => `${name} (${index + 1})`);
    for (const list of ["#pid", "#tid"]) {
      assert.deepEqual((await page.locator(`${list} option`).allTextContents()).slice(1), labels);
    }
    for (const name of ODD_NAMES) {
      await page.locator("#table-rows").getByText(name, { exact: true }).click();
      await zoom(page, 0.5, 0);
      await page.fill("#search", name);
      await reload(page);
      assert.equal(await setting(page, "pivot"), `${name}@app`);
      assert.equal(await textOf(page, "#pivot"), name);
      assert.equal(await textOf(page, "#zoomed"), `20.00% in ${name}`);
      assert.equal(await page.inputValue("#search"), name);
      await page.fill("#search", "");
    }
    await page.selectOption("#measure", { label: MARKUP });
    await reload(page);
    assert.equal(await page.inputValue("#measure"), MARKUP);
    assert.equal(await page.locator("img").count(), 0);
    assert.equal(await page.evaluate(() => "ran" in window), false);
  });
}

/** Serves the empty live page, and as its data that of whichever fixture is `current`. */
async function serveFixtures(directory: string) {
  const pages = ["live", "two_mallocs", "gateway"];
  execFileSync(join(__dirname, "write_fixture_pages"), [directory, ...pages]);
  const read = (fixture: string) => readFileSync(join(directory, `${fixture}.html`), "utf8");
  const fixture = { current: "live" };
  const server = createServer(({ url }, response) => {
    const data = /"application\/json">(.*?)<\/script>/.exec(read(fixture.current))?.[1];
    if (url === "/status") response.end('{"state": "live"}');
    else if (url !== "/end") response.end(url === "/data" ? data : read("live"));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = () => {
    server.close();
    server.closeAllConnections();
  };
  return { fixture, stop, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/` };
}

async function liveTests(test: PageTest): Promise<void> {
  await test("keeps the user's place when new data comes", "empty.html", async (other, path) => {
    const page = await other.context().browser()?.newPage({ reducedMotion: "reduce" });
    assert.ok(page);
    page.setDefaultTimeout(120_000);
    const { fixture, stop, url } = await serveFixtures(dirname(path));
    try {
      await page.goto(url);
      await page.getByText("No samples yet.").waitFor();
      fixture.current = "two_mallocs";
      await page.click("#table-rows [title=malloc]");
      await zoom(page, 0.5, 1);
      await page.click("#table [value=name]");
      await press(page, "/", "m", "a");
      fixture.current = "gateway";
      await page.getByText("gateway on board-7").waitFor();
      await press(page, "l");
      assert.equal(await textOf(page, "#pivot-costs"), "30.00% total · 30.00% self");
      assert.equal(await page.inputValue("#search"), "mal");
      assert.equal(await setting(page, "sort"), "name");
      assert.match(await fragmentOf(page), /zoom=bar@app&zoom=main@app$/);
    } finally {
      stop();
    }
    await page.waitForSelector('#live[data-status="gone"]');
    await page.close();
  });
}

async function waitTests(test: PageTest): Promise<void> {
  await test("shows waits by who waits, and a range cuts a long one", "wall.html", async (page) => {
    const names = await column(page, "name");
    assert.deepEqual(names.slice(0, 3), ["nap (sleeping)", "compute (67% preempted)", "spin"]);
    assert.match(await textOf(page, "#legend"), /running.*sleeping.*preempted/s);
    await dragRange(page, 0.3, 0.5);
    assert.match(await textOf(page, "#filtered"), /^(1\.9|2\.0)\d s in /);
    assert.deepEqual(await column(page, "name"), ["nap (sleeping)", "[sleeping]"]);
  });

  await test("has one function for all of its states", "steps.html", async (page) => {
    await page.selectOption("#measure", "wall");
    const names = ["step (67% sleeping)", "compute", "main (67% sleeping)", "[sleeping]"];
    assert.deepEqual(await column(page, "name"), [...names, "sleep (sleeping)"]);
    const isBlue = async (share: number, row: number) => {
      const [red, , blue] = await colourAt(page, share, row);
      return blue > red;
    };
    assert.deepEqual([await isBlue(0.1, 3), await isBlue(0.1, 4)], [true, false]);
    assert.equal(await hover(page, 0.1, 3), "step");
    assert.ok((await facts(page)).includes("1.00 s running, 2.00 s sleeping"));
    await click(page, 0.1, 3);
    assert.equal(await textOf(page, "#pivot-amount"), "3.00 s");
    assert.equal(await textOf(page, "#pivot-costs"), "100.00% total · 66.67% self");
    assert.deepEqual([await hover(page, 0.6, 5), await hover(page, 0.7, 5)], ["sleep", "compute"]);
  });

  await test("has one box for all states in the SVG too", "steps_wall.svg", async (page) => {
    const titles = page.locator("#graph title", { hasText: /^step / });
    const [title, ...others] = await titles.allTextContents();
    assert.match(title, /^step \(3(\.0+)? s, 100.00%; self 66.67%\).* s running · .* s sleeping/);
    assert.deepEqual(others, []);
    await matchedBy(page, "[sleeping]");
    const fill = await page.locator(".match rect").evaluate((box) => getComputedStyle(box).fill);
    assert.equal(fill, "rgb(109, 63, 192)", "a match outranks its state's colour");
  });

  await test("keeps a pivot from one view to the next", "steps.html", async (page) => {
    await page.click("#table-rows [title=step]");
    await page.selectOption("#measure", "off-cpu");
    assert.equal(await textOf(page, "#pivot-amount"), "2.00 s");
    assert.equal(await hover(page, 0.9, 5), "sleep");
    await open(page, "measure=alloc&pivot=compute@app");
    assert.equal(await textOf(page, "#pivot-amount"), "64 bytes", "it has no module there");
  });
}

async function timelineTests(test: PageTest): Promise<void> {
  for (const [fixture, range] of [
    ["idle_ends.html", "0.00–5.00"],
    ["idle_ends_cut.html", "1.00–4.00"],
  ]) {
    await test(`the timeline of ${fixture} has its idle ends`, fixture, async (page) => {
      await dragRange(page, 0.5, 1.01);
      await page.focus("#timeline");
      await press(page, ...Array<string>(11).fill("ArrowLeft"));
      await press(page, ...Array<string>(11).fill("Shift+ArrowRight"));
      assert.equal(await textOf(page, "#filtered"), `100 samples in ${range} s`);
    });
  }

  await test("names a spike's function, and shows its moment", "idle_ends.html", async (page) => {
    assert.match(await textOf(page, "#trigger b"), /^work had 100% of the samples/);
    await page.click("#trigger a");
    assert.equal(await fragmentOf(page), "from=2.025&to=2.725");
    await page.waitForSelector("#compare:not([hidden])");
  });

  await test("marks a trigger on the timeline and the heat map", "idle_ends.html", async (page) => {
    /** The corners of what has the mark's colour, as shares of the plot below the axis. */
    const markIn = async (selector: string) => {
      await settle(page);
      return page.locator(selector).evaluate((canvas: HTMLCanvasElement, left) => {
        const [width, height] = [canvas.width - left, canvas.height - 15];
        const pixels = canvas.getContext("2d")?.getImageData(left, 15, width, height).data;
        const marked = [...new Uint32Array(pixels?.buffer ?? []).entries()]
          .filter(([, colour]) => colour === 0xffc03f6d)
          .map(([at]) => [(at % width) / width, Math.floor(at / width) / height]);
        const [xs, ys] = [0, 1].map((axis) => marked.map((place) => place[axis]));
        return [Math.min(...xs), Math.max(...xs), Math.min(...ys), Math.max(...ys)];
      }, LANE_LABEL_WIDTH);
    };
    const isNear = (found: number, wanted: number) => Math.abs(found - wanted) < 0.02;
    assert.match(await textOf(page, "#trigger"), /used 99% of a core/);
    const [flag, line] = await markIn("#overview");
    assert.ok(isNear(line, 2.725 / 5) && flag < line - 0.02, `from ${flag} to ${line}`);

    await page.click("#show-heat");
    const [left, right, top, bottom] = await markIn("#heat-cells");
    assert.ok(isNear(left, 0.4) && isNear(right, 0.6), `from ${left} to ${right}`);
    assert.ok(isNear((top + bottom) / 2, 0.725), `from ${top} to ${bottom}`);
    const { x, y, width, height } = await boxOf(page, "#heat-map");
    await page.mouse.move(x + (width + LANE_LABEL_WIDTH) / 2, y + 15 + 0.725 * (height - 15));
    assert.equal((await facts(page)).at(-1), "cpu>80%");
  });
}

/** What the tooltip says of a second of the fixture "gaps", and how many colours it has there. */
async function timelineAt(page: Page, second: number): Promise<{ words: string; colours: number }> {
  const box = await boxOf(page, "#overview");
  const x = LANE_LABEL_WIDTH + (second / 20) * (box.width - LANE_LABEL_WIDTH);
  await page.mouse.move(box.x + x, box.y + 25);
  const parts = page.locator("#tooltip:visible").locator("strong, dd");
  const countColours = (canvas: HTMLCanvasElement, left: number) => {
    const pixels = canvas.getContext("2d")?.getImageData(left, 16, 10, 3).data ?? [];
    return new Set(new Uint32Array(new Uint8Array(pixels).buffer)).size;
  };
  return {
    words: (await parts.allTextContents()).join(" | "),
    colours: await page.locator("#overview").evaluate(countColours, Math.round(x)),
  };
}

async function gapTests(test: PageTest): Promise<void> {
  await test("tells missing samples from an idle time", "gaps.html", async (page) => {
    const link = "the link to the board was down or too slow";
    for (const [second, words] of [
      [3, `All samples missing | 2.00–4.99 s | 300 | ${link}`],
      [6, `Some samples missing | 5.01–7.99 s | 150 | 149 | ${link}`],
      [15, "All samples missing | 13.99–16.00 s | an unknown number | the recording is damaged"],
      [19, "Not recorded | 18.00–20.00 s | it lies between recordings that were joined"],
    ] as const) {
      const found = await timelineAt(page, second);
      assert.equal(found.words, words);
      assert.ok(found.colours > 1, `${second} s is not hatched`);
    }
    assert.deepEqual(await timelineAt(page, 11), { words: "", colours: 1 });
    assert.deepEqual((await page.locator("#legend li").allTextContents()).slice(-3), [
      "all samples missing (at least 300)",
      "some samples missing (150)",
      "not recorded",
    ]);
    assert.match(await textOf(page, "#summary"), /450 lost, and an unknown number to damage$/);
  });
}

browserSuite("exploring a profile", async (test) => {
  await gapTests(test);
  await timelineTests(test);
  for (const tests of [pivotTests, historyTests, filterTests, tableTests, waitTests, liveTests]) {
    await tests(test);
  }
});
