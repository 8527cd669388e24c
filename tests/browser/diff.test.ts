import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join, parse } from "node:path";
import type { Locator, Page } from "playwright-core";
import { browserSuite, MARKUP, matchedBy, textOf } from "./harness";

const ODD = ["</script>", "a<b&c>", "=1+1", "]]>", "处理请求"];

const SIDES: Record<string, string[]> = {
  release: [
    "main;parse 100\nmain;parse;copy 100\nmain;gone 300\nmain;send 400\nmain;idle 100",
    "main;parse 200\nmain;parse;copy 600\nmain;fresh 400\nmain;send 580\nmain;idle 220",
  ],
  chain: ["main;one;two;six 300\nmain;rest 700", "main;one;two;six 500\nmain;rest 500"],
  odd: ["main;plain 100", ODD.map((name) => `main;${name} 100`).join("\n")],
};

function writeDiff(path: string): void {
  const { dir, name } = parse(path);
  const inputs = SIDES[name].map((text, side) => {
    writeFileSync(join(dir, `${side}.folded`), text);
    return `${side}.folded`;
  });
  const flamehost = join(__dirname, "../../bin/flamehost");
  const options = { cwd: dir, stdio: "pipe" } as const;
  execFileSync(flamehost, ["diff", ...inputs, "--title", MARKUP, "-o", path], options);
}

const box = (page: Page, text: string) => page.locator("#graph > *", { hasText: text });
const shade = (page: Page, name: string) => box(page, name).getAttribute("class");
const tableNames = (page: Page) => page.locator("#rows button").allTextContents();

/** The share of the graph's width, in percent. */
async function widthOf(page: Page, name: string): Promise<number> {
  const width = async (of: Locator) => (await of.boundingBox())?.width ?? 0;
  return Math.round((100 * (await width(box(page, name)))) / (await width(box(page, "all"))));
}

async function checkPicture(page: Page): Promise<void> {
  const expected = [
    ["− gone", "removed", 15],
    ["+ fresh", "added", 10],
    ["parse", "grew3", 30],
    ["send", "shrank3", 34],
    ["idle", "noise", 10],
    ["main", "same", 100],
  ] as const;
  for (const [name, style, width] of expected) {
    assert.equal(await shade(page, name), style, name);
    assert.ok(Math.abs((await widthOf(page, name)) - width) <= 1, name);
  }
}

async function checkZoomAndSearch(page: Page): Promise<void> {
  await box(page, "gone").click();
  assert.equal(await widthOf(page, "gone"), 100);
  assert.equal(await box(page, "fresh").isVisible(), false);
  await page.click("#reset");
  assert.equal(await widthOf(page, "gone"), 15);
  assert.equal(await matchedBy(page, "parse|copy"), "20.00% → 40.00% matched");
  assert.equal(await page.locator(".match").count(), 2);
  assert.equal(await matchedBy(page, "gone"), "30.00% → 0.00% matched");
  assert.equal(await matchedBy(page, "all"), "No match");
}

async function checkOddNames(page: Page): Promise<void> {
  for (const name of ODD) assert.equal(await shade(page, `+ ${name}`), "added");
  assert.equal(await page.title(), MARKUP);
  assert.equal(await page.locator("img, parsererror").count(), 0);
}

async function checkKeysAndHistory(page: Page): Promise<void> {
  for (const key of ["ArrowDown", "ArrowDown", "ArrowRight", "Enter"]) {
    await page.keyboard.press(key);
  }
  assert.equal(await textOf(page, "#zoomed"), "Zoomed to gone");
  await matchedBy(page, "go");
  await page.reload();
  assert.equal(await widthOf(page, "gone"), 100);
  assert.deepEqual(await tableNames(page), ["gone"]);
  await page.goBack();
  await page.goBack();
  await page.waitForSelector("#reset:disabled");
  assert.equal(await page.inputValue("#search"), "");
  assert.equal(await widthOf(page, "gone"), 15);
}

async function checkTooltipAndTable(page: Page): Promise<void> {
  await box(page, "parse").hover();
  const figures = ["20.00%", "40.00%", "+20.00", "10.00%", "10.00%", "0"];
  assert.deepEqual(await page.locator("#tooltip td").allTextContents(), figures);
  const largestFirst = ["gone", "copy", "fresh", "parse", "send", "idle", "main"];
  assert.deepEqual(await tableNames(page), largestFirst);
  await page.click("#total-after button");
  assert.deepEqual((await tableNames(page)).slice(0, 3), ["main", "parse", "copy"]);
  await page.locator("#rows button", { hasText: "send" }).click();
  assert.equal(await textOf(page, "#matched"), "40.00% → 29.00% matched");
}

async function checkChainOfOnlyCallees(page: Page): Promise<void> {
  for (const name of ["one", "two", "six"]) assert.equal(await widthOf(page, name), 40, name);
  await box(page, "two").hover();
  const figures = ["30.00%", "50.00%", "+20.00", "0.00%", "0.00%", "0"];
  assert.deepEqual(await page.locator("#tooltip td").allTextContents(), figures);
  await box(page, "two").click();
  await page.reload();
  assert.equal(await textOf(page, "#zoomed"), "Zoomed to two");
  assert.equal(await widthOf(page, "one"), 100);
  assert.equal(await matchedBy(page, "two"), "30.00% → 50.00% matched");
}

browserSuite(
  "the diff",
  async (test) => {
    await test("page shows every kind of change", "release.html", checkPicture);
    await test("SVG does so with scripts off", "release.svg", checkPicture, {
      javaScriptEnabled: false,
    });
    for (const format of ["html", "svg"]) {
      await test(`${format} zooms and searches`, `release.${format}`, checkZoomAndSearch);
      await test(`${format} keeps odd names as text`, `odd.${format}`, checkOddNames);
    }
    await test("page follows the keys, and its URL", "release.html", checkKeysAndHistory);
    await test("page gives figures and sorts them", "release.html", checkTooltipAndTable);
    await test("page has a box for each only callee", "chain.html", checkChainOfOnlyCallees);
    await test("SVG gives figures", "release.svg", async (page) => {
      await box(page, "parse").hover();
      const figures = "total 20.00% → 40.00%, +20.00; self 10.00% → 10.00%, 0";
      assert.equal(await textOf(page, "#details"), `parse (changed: ${figures})`);
    });
  },
  writeDiff,
);
