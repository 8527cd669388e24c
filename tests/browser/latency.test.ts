// Waits and spans on the page. latency_fixtures.cc tells what happens in these profiles.

import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import type { Page } from "playwright-core";
import { boxOf, fragmentOf, open, press, reload, setting, travel } from "./graph_page";
import { browserSuite, eventually, MARKUP, matchedBy, settle, textOf } from "./harness";

const LABEL_WIDTH = 150;
/** The middles of the rows of the tracks. */
const ROW = { control: 8, cycle: 24, sense: 39, stats: 74 };
const LIGHT = { running: "f7832a", runnable: "cd79d1", preempted: "5cba7b", sleeping: "c2dbf2" };
const DARK = { running: "b85000", runnable: "9b26a8", preempted: "0c7238", sleeping: "28425f" };
const SPAN = "d3cfc8";
const CHOSEN_SPAN = "6d3fc0";

const texts = (page: Page, selector: string) => page.locator(selector).allInnerTexts();

/** In seconds. */
async function windowOf(page: Page): Promise<number[]> {
  const settings = new URLSearchParams(await fragmentOf(page));
  return [Number(settings.get("left")), Number(settings.get("right") ?? 4)];
}

async function widthOf(page: Page): Promise<number> {
  const [left, right] = await windowOf(page);
  return Math.round((right - left) * 1e6);
}

async function placeOf(page: Page, seconds: number, y: number) {
  const box = await boxOf(page, "#track-lanes");
  const [left, right] = await windowOf(page);
  const x = LABEL_WIDTH + ((seconds - left) / (right - left)) * (box.width - LABEL_WIDTH);
  return { x, clientX: box.x + x, clientY: box.y + y };
}

async function pointAt(page: Page, seconds: number, y: number): Promise<void> {
  const { clientX, clientY } = await placeOf(page, seconds, y);
  await page.mouse.move(clientX, clientY);
}

async function clickAt(page: Page, seconds: number, y: number, clickCount = 1): Promise<void> {
  const { clientX, clientY } = await placeOf(page, seconds, y);
  await page.mouse.click(clientX, clientY, { clickCount });
}

/** Above the middle of a row, clear of its label. */
async function colourAt(page: Page, seconds: number, y: number): Promise<string> {
  const read = (canvas: HTMLCanvasElement, [x, y]: number[]) => {
    const pixel = canvas.getContext("2d")?.getImageData(x, y, 1, 1).data ?? [];
    return Array.from(pixel.slice(0, 3), (value) => value.toString(16).padStart(2, "0")).join("");
  };
  return page.locator("#track-lanes").evaluate(read, [(await placeOf(page, seconds, y)).x, y - 6]);
}

async function checkStates(page: Page, colours: typeof LIGHT): Promise<void> {
  await open(page, "left=1.99&right=2.02");
  assert.equal(await colourAt(page, 1.991, ROW.control), colours.running);
  assert.equal(await colourAt(page, 1.999, ROW.control), colours.sleeping);
  assert.equal(await colourAt(page, 2.014, ROW.control), colours.runnable);
  await open(page, "left=3&right=3.006");
  assert.equal(await colourAt(page, 3.0038, ROW.control), colours.preempted);
}

/** The lengths of `cycle` are 2, 5, 7 and 20 ms, which lie at about 1%, 40%, 54% and 99%. */
async function inHistogram(page: Page, share: number): Promise<[number, number]> {
  const box = await boxOf(page, "#histogram");
  return [box.x + share * box.width, box.y + box.height / 2];
}

async function dragHistogram(page: Page, from: number, to: number): Promise<void> {
  await page.mouse.move(...(await inHistogram(page, from)));
  await page.mouse.down();
  await page.mouse.move(...(await inHistogram(page, to)), { steps: 3 });
  await page.mouse.up();
  await settle(page);
}

const amount = async (page: Page) => (await textOf(page, "#filtered")).split(" in ")[0];

browserSuite("waits and spans", async (pageTest) => {
  await pageTest("a page without them carries nothing for them", "gateway.html", (_, path) => {
    assert.doesNotMatch(readFileSync(path, "utf8"), /track-lanes|histogram|hasWakeups|"latency"/);
    return Promise.resolve();
  });

  await pageTest("each state has its colour and its key", "late.html", async (page) => {
    const keys = ["running", "runnable", "preempted", "sleeping", "summed", "span", "unusual"];
    assert.deepEqual(await texts(page, "#track-legend li"), keys);
    await checkStates(page, LIGHT);
    await page.emulateMedia({ colorScheme: "dark" });
    await checkStates(page, DARK);
    await page.selectOption("#measure", "wall");
    assert.equal(await matchedBy(page, "runnable"), "0.15% matched", "18 ms of 12 s");
  });

  await pageTest("the wheel zooms to a wait of 8 µs", "late.html", async (page) => {
    // Each turn is aimed anew, as a pixel is at first 5 ms wide.
    while ((await widthOf(page)) > 40) {
      const before = await fragmentOf(page);
      await pointAt(page, 0.500004, ROW.control);
      await page.mouse.wheel(0, -600);
      await eventually("the wheel rests", async () => (await fragmentOf(page)) !== before);
    }
    assert.equal(await colourAt(page, 0.500004, ROW.control), LIGHT.runnable);
    await clickAt(page, 0.500004, ROW.control);
    assert.equal(await textOf(page, "#wait-title"), "control (11) was runnable for 8 µs");
    await clickAt(page, 0.500004, ROW.control, 2);
    assert.deepEqual(await windowOf(page), [0.499996, 0.500012]);
    const axis = await page.getAttribute("#track-axis", "aria-label");
    assert.match(axis ?? "", /^0.499996 s, \+2 µs, \+4 µs, \+6 µs/);
  });

  await pageTest("keys, buttons and dragging zoom and pan", "late.html", async (page) => {
    await page.focus("#tracks");
    await press(page, "+", "+");
    assert.equal(await widthOf(page), 1e6);
    const [left] = await windowOf(page);
    await press(page, "ArrowRight");
    assert.equal(((await windowOf(page))[0] - left).toFixed(3), "0.200");
    await pointAt(page, left + 0.7, ROW.control);
    await page.mouse.down();
    await pointAt(page, left + 0.9, ROW.control);
    await page.mouse.up();
    assert.equal((await windowOf(page))[0].toFixed(2), left.toFixed(2));
    assert.equal(await setting(page, "wait"), null, "a drag selects nothing");
    await page.click("#zoom-out");
    assert.equal(await widthOf(page), 2e6);
    await press(page, ...Array<string>(25).fill("+"));
    assert.equal(await widthOf(page), 10);
    await press(page, "0");
    assert.equal(await setting(page, "left"), null);
  });

  await pageTest("the tracks follow a range of time", "late.html", async (page) => {
    await open(page, "left=3&right=3.001");
    await page.focus("#timeline");
    await press(page, "ArrowRight");
    const axis = await page.getAttribute("#track-axis", "aria-label");
    assert.match(axis ?? "", /^0 s, 0.05 s, 0.1 s, 0.15 s/);
  });

  await pageTest("an unusual wait leads to its waker, and on", "late.html", async (page) => {
    await page.click("#show-waits");
    await page.click("#unusual-list button:has-text('publish_state')");
    assert.deepEqual(await windowOf(page), [0.992008, 1.028008]);
    await reload(page);
    assert.match(await textOf(page, "#unusual [aria-current=true]"), /^control .*18.* flush_log/);
    assert.equal(await textOf(page, "#wait-title"), "control (11) was sleeping for 18 ms");
    assert.deepEqual(await texts(page, "#wait-stack > ol li"), ["publish_state", "main"]);
    assert.equal(await textOf(page, "#wait-stack details li"), "__futex_wait kernel");
    assert.equal(await textOf(page, "#waker b"), "logger (12)");
    assert.deepEqual(await texts(page, "#waker > ol li"), ["flush_log", "log_loop"]);

    await page.click("#waker .step");
    assert.equal(await textOf(page, "#wait-title"), "logger (12) was sleeping for 17 ms");
    assert.equal((await texts(page, "#wait-stack li"))[0], "sync_disk");
    assert.equal(await textOf(page, "#waker b"), "an interrupt");
    await travel(page, -1);
    assert.match(await textOf(page, "#wait-title"), /^control/);
    await press(page, "W");
    assert.match(await textOf(page, "#wait-title"), /^logger/);
    await press(page, "Shift+ArrowRight");
    assert.match(await textOf(page, "#waker"), /Not known.*No wake-up was recorded/);
    await press(page, "Shift+ArrowLeft", "Shift+ArrowLeft");
    assert.match(await textOf(page, "#waker"), /canbusd \(20\)It was woken by a timer\./);
    await press(page, "Escape");
    assert.equal(await page.isVisible("#graph"), true);
    assert.equal(await page.isVisible("#waits"), false);
  });

  await pageTest("a wait for the CPU names what ran instead", "late.html", async (page) => {
    // It is three pixels wide, beside others.
    await clickAt(page, 2.0075, ROW.control);
    assert.equal(await textOf(page, "#wait-title"), "control (11) was runnable for 15 ms");
    const others = ["canbusd (20)", "14 ms", "logger (12)", "1 ms"];
    assert.deepEqual(await texts(page, "#ran-instead span"), others);
    assert.equal(await page.locator("#waker").count(), 0);
    await page.click("#wait-body .step");
    assert.equal(await textOf(page, "#wait-title"), "control (11) was sleeping for 7.99 ms");
    assert.equal(await textOf(page, "#waker b"), "a timer");
    await press(page, "ArrowDown");
    assert.match(await textOf(page, "#wait-title"), /^logger/);
  });

  await pageTest("a sum of waits does not pass for one", "late.html", async (page) => {
    await clickAt(page, 3.95, ROW.stats);
    const title = "stats (13) was sleeping for 100 ms in 2,000 short waits";
    assert.equal(await textOf(page, "#wait-title"), title);
    assert.match(await textOf(page, "#wait-body"), /^Near 3.900000 s.* no exact time/);
  });

  await pageTest("without wake-ups, nothing is called a waker", "blind.html", async (page) => {
    assert.ok((await texts(page, "#track-legend li")).includes("sleeping or runnable"));
    await open(page, "left=1.99&right=2.02");
    await clickAt(page, 2.005, ROW.control);
    const title = "control (11) was sleeping or runnable for 23 ms";
    assert.equal(await textOf(page, "#wait-title"), title);
    assert.match(await textOf(page, "#waker"), /^Woken byNot known.*no wake-ups.*CONFIG_FTRACE/);
    assert.doesNotMatch(await textOf(page, "#waker"), /canbusd|logger|timer/);
    assert.match(await textOf(page, "#ran-instead"), /canbusd \(20\)14 ms.* may have been/);
  });

  for (const fixture of ["late.html", "spans_only.html"]) {
    await pageTest(`spans nest in ${fixture}`, fixture, async (page) => {
      assert.equal(await page.isVisible("#show-waits"), fixture === "late.html");
      await open(page, "left=0.249&right=0.259");
      assert.equal(await colourAt(page, 0.256, ROW.cycle), SPAN);
      assert.notEqual(await colourAt(page, 0.256, ROW.sense), SPAN);
      await pointAt(page, 0.2505, ROW.cycle);
      assert.match(await textOf(page, "#tooltip"), /^cycleLength7 msStart0.250008 s/);
      await pointAt(page, 0.2505, ROW.sense);
      assert.match(await textOf(page, "#tooltip"), /^senseLength1 ms/);
      await clickAt(page, 0.2505, ROW.sense);
      assert.equal(await widthOf(page), 1500);
    });

    await pageTest(`one click graphs the slow tail in ${fixture}`, fixture, async (page) => {
      assert.equal(await page.inputValue("#span"), "cycle");
      assert.equal(await textOf(page, "#span-count"), "396 spans");
      const figures = (await textOf(page, "#span-figures")).replace(/\s/g, " ");
      assert.equal(figures, "median 2 ms · 99% 7 ms · max 20 ms");
      await page.mouse.click(...(await inHistogram(page, 0.47)));
      await reload(page);
      assert.equal(await textOf(page, "#span-count"), "9 of 396 spans");
      assert.match(await textOf(page, "#filtered"), /^232 samples in cycle spans of 5.\d+ ms or/);
      assert.match((await texts(page, "#table-rows > div"))[0], /^68.97%\s+68.97%\s+recalibrate/);
      assert.equal(await matchedBy(page, "count_packets"), "No match", "it is another thread's");
      await open(page, `${await fragmentOf(page)}&left=0.249&right=0.263`);
      assert.equal(await colourAt(page, 0.256, ROW.cycle), CHOSEN_SPAN);
      assert.equal(await colourAt(page, 0.261, ROW.cycle), SPAN);
      await page.click("#clear-filters");
      assert.equal(await textOf(page, "#span-count"), "396 spans");
    });
  }

  await pageTest("drags and keys choose lengths, in any measure", "late.html", async (page) => {
    await dragHistogram(page, 0.7, 0.47);
    assert.equal(await textOf(page, "#span-count"), "8 of 396 spans");
    assert.equal(await amount(page), "224 samples");
    await press(page, "Escape", "ArrowLeft");
    assert.equal(await textOf(page, "#span-count"), "1 of 396 spans");
    await page.selectOption("#measure", "wall");
    assert.equal(await amount(page), "20.0 ms");
    assert.equal(await matchedBy(page, "publish_state"), "90.00% matched");
    await page.focus("#histogram");
    await press(page, "ArrowLeft", "ArrowLeft");
    assert.equal(await amount(page), "81.0 ms");
    assert.equal(await matchedBy(page, "recalibrate"), "49.38% matched", "40 ms of that");
    await page.selectOption("#span", "sense");
    assert.equal(await textOf(page, "#filtered"), "");
    assert.match(await textOf(page, "#span-figures"), /max\s1\sms/);
  });

  await pageTest("a URL may name what is not there", "late.html", async (page) => {
    await open(page, "pane=waits&wait=11-5-x&left=9&right=x&span=gone&least=1");
    assert.equal(await page.isVisible("#no-wait"), true);
    assert.equal(await textOf(page, "#span-count"), "0 of 0 spans");
    assert.equal(await amount(page), "0 samples");
  });

  await pageTest("names stay text", "odd_late.html", async (page) => {
    await page.click("#show-waits");
    await page.click("#unusual-list button:has-text('publish_state')");
    assert.equal(await textOf(page, "#waker b"), `logger${MARKUP}\\x1b (12)`);
    assert.equal(await page.inputValue("#span"), `cycle${MARKUP}\\x1b`);
    await pointAt(page, 1.01, ROW.cycle);
    assert.ok((await textOf(page, "#tooltip strong")).includes(MARKUP));
    await page.mouse.click(...(await inHistogram(page, 0.47)));
    await reload(page);
    assert.equal(await amount(page), "232 samples");
    assert.equal(await page.locator("img").count(), 0);
    assert.equal(await page.evaluate(() => "ran" in window), false);
  });

  for (const [width, height] of [[1280, 800], [800, 600]]) {
    const fits = async (page: Page) => {
      const overflow = () =>
        page.evaluate(() => {
          const { scrollWidth, scrollHeight } = document.documentElement;
          return [scrollWidth - innerWidth, scrollHeight - innerHeight];
        });
      assert.deepEqual(await overflow(), [0, 0]);
      await clickAt(page, 1.01, ROW.control);
      await settle(page);
      assert.deepEqual(await overflow(), [0, 0]);
      for (const part of ["#histogram", "#wait-stack > ol li", "#waker .step", "#waker > ol li"]) {
        const box = await page.locator(part).first().boundingBox();
        const pane = await page.locator("#waits").boundingBox();
        assert.ok(box && pane && box.y + box.height <= pane.y + pane.height, part);
      }
    };
    const viewport = { width, height };
    await pageTest(`it fits ${width}x${height}`, "late.html", fits, { viewport });
  }

  await pageTest(
    "a chosen thread's track is scrolled into view",
    "late.html",
    async (page) => {
      const scrolled = () => page.locator("#track-scroller").evaluate(({ scrollTop }) => scrollTop);
      assert.equal(await scrolled(), 0);
      await page.selectOption("#tid", "13");
      assert.ok((await scrolled()) > 0);
    },
    { viewport: { width: 1280, height: 500 } },
  );

  await pageTest("a million waits fit a page", "storm.html", async (page, path) => {
    assert.ok(statSync(path).size < 12e6, `${statSync(path).size} bytes`);
    await page.click("#show-waits");
    await page.click("#unusual-list button");
    assert.match(await textOf(page, "#wait-title"), /was sleeping for 30 ms$/);
  });
});
