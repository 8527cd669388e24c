// The source panel of a diff, on real recordings of a program that is edited and built again.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, utimesSync, writeFileSync } from "node:fs";
import { join, parse } from "node:path";
import type { Page } from "playwright-core";
import { browserSuite, matchedBy, textOf } from "./harness";

const FLAMEHOST = join(__dirname, "../../bin/flamehost");

const PROGRAM = `
__attribute__((noinline)) void crunch(int which) {
  if (which == '1') for (volatile long i = 0; i < 100000000; i = i + 1) continue;  // first loop
  if (which == '2') for (volatile long i = 0; i < 100000000; i = i + 1) continue;  // second loop
}
int main(int argc, char** argv) {
  crunch(argv[argc - 1][0]);
}
`;

function runIn(cwd: string, program: string, ...words: string[]): void {
  const env = { ...process.env, XDG_CACHE_HOME: cwd, XDG_CONFIG_HOME: cwd };
  execFileSync(program, words, { cwd, env, stdio: "pipe" });
}

function record(dir: string, name: string, build: string, loop: string): void {
  const flags = ["-F", "1999", "-o", `${name}.flame`, "-s", "builds"];
  runIn(dir, FLAMEHOST, "connect", "local", ...flags, "--", `builds/${build}`, loop);
}

function build(dir: string, name: string, text: string): void {
  mkdirSync(join(dir, "builds", name), { recursive: true });
  writeFileSync(join(dir, "app.c"), text);
  runIn(dir, "cc", "-g", "-Wl,--build-id", "app.c", "-o", `builds/${name}/app`);
}

/** Each page compares "first" with the recording of its own name. */
function writePage(path: string): void {
  const { dir, name } = parse(path);
  if (!existsSync(join(dir, "first.flame"))) {
    build(dir, "old", PROGRAM);
    record(dir, "first", "old/app", "1");
  }
  if (name === "edited") {
    utimesSync(join(dir, "builds/old/app"), 1e9, 1e9);
    build(dir, "new", `// A line more.\n${PROGRAM}`);
  }
  record(dir, name, name === "edited" ? "new/app" : "old/app", "2");
  const inputs = ["first.flame", `${name}.flame`];
  runIn(dir, FLAMEHOST, "diff", ...inputs, "-s", "builds", "--source", "-o", path);
}

/** Its change is noise, so the table may have it far down. */
async function pivot(page: Page): Promise<void> {
  await matchedBy(page, "^crunch$");
  await page.click('#table-rows .name[title="crunch"]');
}

const cells = (page: Page, table: number, text: string) =>
  page.locator("#source table").nth(table).locator("tr", { hasText: text }).locator("td");

browserSuite(
  "the source of a diff",
  async (test) => {
    await test("gives each line's change within one build", "same.html", async (page) => {
      await pivot(page);
      assert.equal(await page.locator("#source table").count(), 1);
      const line = async (text: string) => (await cells(page, 0, text).allTextContents()).join("|");
      assert.match(await line("first loop"), /^\d+\.\d\d%\|\|−\d+\.\d\d\|3\|/);
      assert.match(await line("second loop"), /^\|\d+\.\d\d%\|\+\d+\.\d\d\|4\|/);
    });

    await test("lists each build's own lines", "edited.html", async (page) => {
      await pivot(page);
      const files = await page.locator("#source .file").allTextContents();
      assert.match(files.join("|"), /^After: .*app\.c\|Before: .*app\.c$/);
      const [, total, number] = await cells(page, 0, "second loop").allTextContents();
      assert.ok(parseFloat(total) > 50, total);
      assert.equal(number, "5");
      assert.match(await textOf(page, "#source table:last-child .note"), /newer than the binary/);
    });
  },
  writePage,
);
