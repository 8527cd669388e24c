// viewer_bench PAGE_WRITER [PAGE...]: times the page in Chromium on a million samples over 100,000
// stacks, on a diff of two such profiles, on a million waits, and on a day of 10 or 34 million
// samples. Run it with run.sh.

import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Browser, Page } from "playwright-core";
import { launchChromium } from "../../tests/browser/harness";

const ROUNDS = 5;
const step = (number: number) => `app::Stage<int>::step_${number}()@app`;

type Changes = Record<string, Record<string, string>>;

/** Each starts from the whole graph. Half of all stacks pass through the first two pivots. */
const SAMPLE_CHANGES: Changes = {
  "pivot, most callees": { pivot: step(0) },
  "pivot, most callers": { pivot: step(15 * 97) },
  "pivot, scattered leaf": { pivot: step(4321) },
  invert: { view: "inverted" },
  search: { search: "step_4.*7" },
  "time range": { from: "50", to: "200" },
};

const WAIT_CHANGES: Changes = {
  "zoom to 1 s": { left: "10", right: "11" },
  "zoom to 100 µs": { left: "10", right: "10.0001" },
  "select a wait": { pane: "waits", wait: "1-0-0" },
  "slow spans": { least: "2000000" },
  "wall time": { measure: "wall" },
};

const DAY_CHANGES: Changes = {
  "select the spike": { from: "51234", to: "51235" },
  "compare it with the rest": { from: "51234", to: "51235", compare: "rest" },
  "compare an hour": { from: "10000", to: "13600", compare: "rest" },
  "zoom to seconds": { heatFrom: "51200", heatTo: "51300" },
  "one thread": { tid: "108" },
};

const DIFF_CHANGES: Changes = {
  "pivot, most callees": { pivot: "step_0" },
  "pivot, most callers": { pivot: `step_${15 * 97}` },
  "pivot, scattered leaf": { pivot: "step_4321" },
  invert: { view: "inverted" },
  search: { search: "step_4.*7" },
};

const PAGES: Record<string, Changes> = {
  large: SAMPLE_CHANGES,
  diff: DIFF_CHANGES,
  storm: WAIT_CHANGES,
  day: DAY_CHANGES,
  full_day: DAY_CHANGES,
};

/** Two profiles with the same stacks, shaped like those of "large", and their own weights. */
function writeDiff(flamehost: string): void {
  let seed = 1;
  const below = (end: number) => (seed = (seed * 48271) % 0x7fffffff) % end;
  const frame = (_: unknown, depth: number) =>
    `step_${(below(depth < 16 ? 2 : 5000) + depth * 97) % 5000}`;
  const stacks = Array.from({ length: 100_000 }, () => Array.from({ length: 20 }, frame).join(";"));
  for (const side of ["before", "after"]) {
    const lines = stacks.map((stack) => `${stack} ${1 + below(19)}\n`);
    writeFileSync(join(directory, side), lines.join(""));
  }
  const words = ["diff", "before", "after", "-o", "diff.html"];
  execFileSync(flamehost, words, { cwd: directory, stdio: "pipe" });
}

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

/** `cpuMs` is the page's main thread alone, which other work on the machine hardly changes. */
type Round = Map<string, { ms: number; cpuMs: number }>;

async function timeRound(browser: Browser, path: string, changes: Changes): Promise<Round> {
  const viewport = { width: 1600, height: 900 };
  const page = await browser.newPage({ viewport, reducedMotion: "reduce" });
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  const cpuSoFarMs = async () => {
    const { metrics } = await session.send("Performance.getMetrics");
    return 1000 * (metrics.find(({ name }) => name === "TaskDuration")?.value ?? NaN);
  };
  const round: Round = new Map();
  round.set("open", { ms: await timeOpening(page, path), cpuMs: await cpuSoFarMs() });
  for (const [name, settings] of Object.entries(changes)) {
    const before = await cpuSoFarMs();
    round.set(name, { ms: await timeChange(page, settings), cpuMs: (await cpuSoFarMs()) - before });
    const missing = (await page.textContent("#pivot-costs")) === "is not in this profile";
    if (missing && !path.endsWith("empty.html")) throw new Error(`${name}: no such function`);
    await timeChange(page, {});
  }
  await page.close();
  return round;
}

function report(large: Round[], empty: Round[]): void {
  const rows = [...large[0].keys()].map((action) => {
    const sorted = (rounds: Round[], clock: "ms" | "cpuMs") =>
      rounds.map((round) => Math.round(round.get(action)?.[clock] ?? NaN)).sort((a, b) => a - b);
    const [times, peer] = [sorted(large, "ms"), sorted(empty, "ms")[ROUNDS >> 1]];
    return {
      action,
      "median ms": times[ROUNDS >> 1],
      "worst ms": times[ROUNDS - 1],
      "CPU ms": sorted(large, "cpuMs")[ROUNDS >> 1],
      "empty page ms": peer,
      ratio: Number((times[ROUNDS >> 1] / peer).toFixed(1)),
    };
  });
  console.table(rows);
}

async function timePage(writer: string, name: string, changes: Changes): Promise<void> {
  const start = performance.now();
  if (name === "diff") writeDiff(join(dirname(writer), "../../bin/flamehost"));
  else execFileSync(writer, [directory, name]);
  execFileSync(writer, [directory, "empty"]);
  const writingSeconds = (performance.now() - start) / 1000;
  const path = join(directory, `${name}.html`);
  const browser = await launchChromium(directory);
  const [large, empty]: Round[][] = [[], []];
  try {
    for (let round = 0; round < ROUNDS; round++) {
      empty.push(await timeRound(browser, join(directory, "empty.html"), changes));
      large.push(await timeRound(browser, path, changes));
    }
  } finally {
    await browser.close();
  }
  report(large, empty);
  const megabytes = statSync(path).size / 1e6;
  const writing = `made up and written in ${writingSeconds.toFixed(1)} s`;
  const page = `page ${megabytes.toFixed(1)} MB`;
  console.log(`${name}: ${page}, ${writing}, load ${loadavg()[0].toFixed(1)}`);
}

async function main([writer, ...names]: string[]): Promise<void> {
  for (const name of names.length > 0 ? names : ["large", "diff", "storm", "day"]) {
    if (!(name in PAGES)) throw new Error(`no page ${name}; use ${Object.keys(PAGES).join(", ")}`);
    await timePage(writer, name, PAGES[name]);
  }
}

const directory = mkdtempSync(join(tmpdir(), "flame-viewer-bench-"));
void main(process.argv.slice(2)).finally(() => rmSync(directory, { recursive: true }));
