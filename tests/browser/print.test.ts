// Prints pages to PDF, and looks at the sheets as pictures.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join, parse } from "node:path";
import type { Page } from "playwright-core";
import colours from "../../host/viewer/comparison/colours.json";
import { runDiff, TOWER_HEIGHT, writeDiff } from "./diff_pages";
import { colourAt } from "./graph_page";
import { browserSuite } from "./harness";

const TOLERANCE = 3;
/** Labels and their edges can have any colour, but never this many pixels of it in a row. */
const LEAST_RUN = 40;
const WIDE_AND_DARK = { viewport: { width: 1920, height: 600 }, colorScheme: "dark" } as const;

interface Extent {
  /** Shares of the sheet's width. */
  left: number;
  right: number;
  /** The lines of pixels that have the colour, on all sheets. */
  lines: number;
}

async function print(page: Page) {
  // With the dialog's defaults, which leave backgrounds out.
  const input = await page.pdf({ format: "A4" });
  const options = { input, maxBuffer: 1e9 };
  const text = execFileSync("pdftotext", ["-", "-"], options).toString();
  const pictures = execFileSync("pdftoppm", ["-r", "72", "-"], options);
  const start = pictures.toString("latin1", 0, 32);
  const [header, ...size] = /^P6\s(\d+)\s(\d+)\s255\s/.exec(start) ?? [];
  const [width, height] = size.map(Number);
  const sheetBytes = (header?.length ?? 0) + 3 * width * height;

  const extentOf = (colour: string): Extent => {
    const wanted = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
    const extent = { left: 1, right: 0, lines: 0 };
    for (let end = sheetBytes; end <= pictures.length; end += sheetBytes) {
      for (let line = end - 3 * width * height; line < end; line += 3 * width) {
        let isFound = false;
        for (let x = 0, run = 0; x < width; x++) {
          const at = line + 3 * x;
          const isNear = wanted.every((part, i) => Math.abs(pictures[at + i] - part) <= TOLERANCE);
          run = isNear ? run + 1 : 0;
          if (run < LEAST_RUN) continue;
          isFound = true;
          extent.left = Math.min(extent.left, (x + 1 - run) / width);
          extent.right = Math.max(extent.right, (x + 1) / width);
        }
        if (isFound) extent.lines++;
      }
    }
    return extent;
  };
  return { text, extentOf };
}

function assertSpans({ left, right }: Extent, from: number, to: number): void {
  const isNear = Math.abs(left - from) < 0.05 && Math.abs(right - to) < 0.05;
  assert.ok(isNear, `from ${left} to ${right}, not from ${from} to ${to}`);
}

/** The plain page is of the diff's side before. */
function writePage(path: string): void {
  const { dir, name } = parse(path);
  if (name === "tower") return writeDiff(path);
  runDiff(join(dir, "tower.html"));
  const options = { cwd: dir, stdio: "pipe" } as const;
  execFileSync(join(__dirname, "../../bin/flamehost"), ["flame", "0.txt", "-o", path], options);
}

browserSuite(
  "printing",
  async (test) => {
    await test(
      "gives all of a diff's graph, in its light colours",
      "tower.html",
      async (page) => {
        await page.locator("#scroller").evaluate((scroller) => (scroller.scrollTop = 200));
        const { text, extentOf } = await print(page);
        const same = extentOf(colours.light.same);
        assertSpans(same, 0, 1);
        assert.ok(same.lines > 8 * TOWER_HEIGHT, `${same.lines} lines`);
        assertSpans(extentOf(colours.light.grew[3]), 0.5, 0.75);
        assertSpans(extentOf(colours.light.shrank[3]), 0.75, 1);
        assert.match(text, /Before: 0\.txt[^]*Change in share[^]*shrunk/);

        assert.equal(await page.locator("#scroller").evaluate(({ scrollTop }) => scrollTop), 200);
        assert.deepEqual(await colourAt(page, 0.9, 0), [0x3a, 0x38, 0x35, 255], "dark again");
      },
      WIDE_AND_DARK,
    );

    await test(
      "gives all of a plain graph",
      "plain.html",
      async (page) => {
        const { extentOf } = await print(page);
        const [noSelf, mostSelf] = [extentOf("#f4e4d0"), extentOf("#f7832a")];
        assertSpans(noSelf, 0, 1);
        assert.ok(noSelf.lines > 8 * TOWER_HEIGHT, `${noSelf.lines} lines`);
        assertSpans(mostSelf, 0, 1);
      },
      WIDE_AND_DARK,
    );
  },
  writePage,
);
