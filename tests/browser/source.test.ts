// The source panel, on a real recording of a stripped program whose source has moved.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, parse } from "node:path";
import type { Page } from "playwright-core";
import { boxOf, reload } from "./graph_page";
import { browserSuite, MARKUP, textOf } from "./harness";

const BUILD = join(__dirname, "../..");
const SYMBOLS = ["-s", join(BUILD, "workloads/native/unstripped/hot-lines")];

function flamehost(cwd: string, ...words: string[]): string {
  const env = { ...process.env, XDG_CACHE_HOME: cwd, XDG_CONFIG_HOME: cwd };
  const options = { cwd, env, encoding: "utf8", stdio: "pipe" } as const;
  return execFileSync(join(BUILD, "bin/flamehost"), words, options);
}

interface Annotated {
  total: number;
  functions: { file: string; lines: { line: number; self: number; total: number }[] }[];
}

function annotate(directory: string, name: string): Annotated {
  const json = flamehost(directory, "annotate", "run.flame", name, "--json", ...SYMBOLS);
  return JSON.parse(json) as Annotated;
}

/** "run" comes from connect. "moved" has one file, saved on Windows with markup in it. */
function writePage(path: string): void {
  const { dir, name } = parse(path);
  if (!existsSync(join(dir, "run.flame"))) {
    const program = [join(BUILD, "workloads/native/stripped/hot-lines"), "12"];
    const flags = ["-F", "999", "-o", "run.flame", "--source", ...SYMBOLS];
    flamehost(dir, "connect", "local", ...flags, "--", ...program);
  }
  if (name === "plain") flamehost(dir, "flame", "run.flame", ...SYMBOLS, "-o", path);
  if (name !== "moved") return;
  const { file } = annotate(dir, "crunch").functions[0];
  const text = readFileSync(file, "utf8").replace("the hot line", MARKUP).replace(/\n/g, "\r\n");
  mkdirSync(join(dir, "src"));
  writeFileSync(join(dir, "src/hot_lines.c"), "\ufeff" + text);
  const flags = ["--source", "--source-map", `${dirname(file)}=src`];
  flamehost(dir, "flame", "run.flame", ...SYMBOLS, ...flags, "-o", path);
}

const CRUNCH = "crunch (hot_lines.c)";
const TWIN = "crunch (hot_lines_twin.c)";
const pivotOn = (page: Page, name: string) => page.click(`#table-rows .name[title="${name}"]`);
const hottest = (page: Page) => page.locator("#source .hottest td").allTextContents();

browserSuite(
  "the source panel",
  async (pageTest) => {
    await pageTest("shows the pivot's lines as annotate does", "run.html", async (page, path) => {
      assert.match(await textOf(page, "#source"), /Pivot on a function/);
      await pivotOn(page, CRUNCH);
      const { total, functions } = annotate(dirname(path), "crunch");
      const [hot] = functions[0].lines;
      const share = (weight: number) => `${((100 * weight) / total).toFixed(2)}%`;
      const [self, all, number, text] = await hottest(page);
      assert.deepEqual([self, all, number], [share(hot.self), share(hot.total), String(hot.line)]);
      assert.match(text, /^ {2}LOOP.*the hot line$/);
      const call = page.locator("#source tr", { hasText: "20%, in a call" }).locator("td");
      assert.match((await call.allTextContents()).join("|"), /^[0-9.%]*\|\d+\.\d\d%\|/);
      assert.equal(await page.locator("#source table").count(), 1, "no table for its namesake");

      await pivotOn(page, TWIN);
      assert.match((await hottest(page))[3], /all of the twin/);

      await pivotOn(page, "blend");
      assert.match((await hottest(page))[3], /all of blend/);
    });

    await pageTest("follows the filters, and can be put away", "run.html", async (page) => {
      await pivotOn(page, CRUNCH);
      await page.click("#show-source");
      await reload(page);
      assert.equal(await page.isVisible("#source"), false);
      await page.click("#show-source");
      assert.equal((await hottest(page)).length, 4);
      await page.evaluate(() => (location.hash += "&from=9999"));
      await page.waitForSelector("#source :text('No samples')");
    });

    await pageTest(
      "leaves room for the graph in a small window",
      "run.html",
      async (page) => {
        await pivotOn(page, CRUNCH);
        const [graph, source] = [await boxOf(page, "#scroller"), await boxOf(page, "#source")];
        assert.ok(graph.height >= 140 && source.height >= 100, `${graph.height}, ${source.height}`);
        const line = await boxOf(page, "#source .hottest");
        assert.ok(line.y > source.y && line.y + line.height <= source.y + source.height);
      },
      { viewport: { width: 800, height: 600 } },
    );

    await pageTest("keeps source as text, and says what is missing", "moved.html", async (page) => {
      await pivotOn(page, CRUNCH);
      assert.ok((await hottest(page))[3].endsWith(MARKUP));
      assert.equal(await page.locator("img").count(), 0);
      assert.match(await textOf(page, "#source .note"), /newer than the binary/);
      await pivotOn(page, TWIN);
      assert.match(await textOf(page, "#source .note"), /hot_lines_twin\.c cannot be read/);
    });

    await pageTest("is absent unless it was asked for", "plain.html", async (page) => {
      await pivotOn(page, CRUNCH);
      assert.equal(await page.isVisible("#source"), false);
      assert.equal(await page.isVisible("#show-source"), false);
    });
  },
  writePage,
);
