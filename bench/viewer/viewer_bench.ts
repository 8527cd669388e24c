// viewer_bench PAGE_WRITER: times the page in Chromium on a million samples over 100,000 stacks.
// Run it with bench/viewer/run.sh.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Browser, Page } from "playwright-core";
import { launchChromium } from "../../tests/browser/harness";

const ROUNDS = 5;
const step = (number: number) => `app::Stage<int>::step_${number}()@app`;

/** Each starts from the whole graph. Half of all stacks pass through the first two pivots. */
const CHANGES = {
  "pivot, most callees": { pivot: step(0) },
  "pivot, most callers": { pivot: step(15 * 97) },
  "pivot, scattered leaf": { pivot: step(4321) },
  invert: { view: "inverted" },
  search: { search: "step_4.*7" },
  "time range": { from: "50", to: "200" },
};

/** From the start of navigation to the frame after the first drawing. */
async function timeOpening(page: Page, path: string): Promise<number> {
  await page.addInitScript(() => {
    const opened = new Promise((done) => {
      const watcher = new MutationObserver(() => {
        if (document.body.getAttribute("aria-busy") !== "false") return;
        requestAnimationFrame(() => setTimeout(() => done(performance.now())));
      });
      watcher.observe(document, { subtree: true, attributeFilter: ["aria-busy"] });
    });
    Object.assign(window, { opened });
  });
  await page.goto(pathToFileURL(path).href);
  return page.evaluate<number>("opened");
}

/** From a change of the URL to the frame after its drawing. */
function timeChange(page: Page, settings: Record<string, string>): Promise<number> {
  return page.evaluate(async (fragment) => {
    const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    await painted();
    const start = performance.now();
    location.hash = fragment;
    await painted();
    return performance.now() - start;
  }, new URLSearchParams(settings).toString());
}

async function timeRound(browser: Browser, path: string): Promise<Map<string, number>> {
  const viewport = { width: 1600, height: 900 };
  const page = await browser.newPage({ viewport, reducedMotion: "reduce" });
  const times = new Map([["open", await timeOpening(page, path)]]);
  for (const [name, settings] of Object.entries(CHANGES)) {
    times.set(name, await timeChange(page, settings));
    const missing = (await page.textContent("#pivot-costs")) === "is not in this profile";
    if (missing && path.endsWith("large.html")) throw new Error(`${name}: no such function`);
    await timeChange(page, {});
  }
  await page.close();
  return times;
}

function report(large: Map<string, number>[], empty: Map<string, number>[]): void {
  const sorted = (rounds: Map<string, number>[], name: string) =>
    rounds.map((times) => times.get(name) ?? NaN).sort((a, b) => a - b);
  const rows = [...large[0].keys()].map((name) => {
    const [times, peer] = [sorted(large, name), sorted(empty, name)[ROUNDS >> 1]];
    return {
      action: name,
      "median ms": Math.round(times[ROUNDS >> 1]),
      "worst ms": Math.round(times[ROUNDS - 1]),
      "empty page ms": Math.round(peer),
      ratio: Number((times[ROUNDS >> 1] / peer).toFixed(1)),
    };
  });
  console.table(rows);
}

async function main(writer: string, folder: string): Promise<void> {
  execFileSync(writer, [folder, "large", "empty"]);
  const browser = await launchChromium(folder);
  const [large, empty]: Map<string, number>[][] = [[], []];
  try {
    for (let round = 0; round < ROUNDS; round++) {
      empty.push(await timeRound(browser, join(folder, "empty.html")));
      large.push(await timeRound(browser, join(folder, "large.html")));
    }
  } finally {
    await browser.close();
  }
  report(large, empty);
  const megabytes = statSync(join(folder, "large.html")).size / 1e6;
  console.log(`page ${megabytes.toFixed(1)} MB, load ${loadavg()[0].toFixed(1)}`);
}

const folder = mkdtempSync(join(tmpdir(), "flame-viewer-bench-"));
void main(process.argv[2], folder).finally(() => rmSync(folder, { recursive: true }));
