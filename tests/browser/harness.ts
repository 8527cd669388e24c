import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, parse } from "node:path";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";

/** The names in the fixture "odd", as they should be shown, from left to right. */
export const ODD_NAMES = [
  "\\x1b[31mred\\x0a",
  "\"'&amp;\uffff",
  "</script>",
  "]]>",
  "a<b&c>",
  "处理请求",
];
export const MARKUP = '</script></title><img src=x onerror="window.ran=1"><!--';

/** Opens a fixture such as "gateway.svg". Any error or request from the page fails the test. */
export type PageTest = (
  name: string,
  fixture: string,
  body: (page: Page, path: string) => Promise<void>,
  options?: BrowserContextOptions,
) => Promise<void>;

export const PATIENCE_MS = 120_000;

export async function eventually(
  what: string,
  holds: () => Promise<boolean> | boolean,
): Promise<void> {
  for (const end = Date.now() + PATIENCE_MS; !(await holds()); await pause(50)) {
    assert.ok(Date.now() < end, `gave up waiting until ${what}`);
  }
}

/**
 * Call it before reading a canvas, a size or the URL. A scroll or a new colour scheme is drawn in
 * the next frame, and a new size in the one after. The test learns of a new URL later still.
 */
export async function settle(page: Page): Promise<void> {
  const urlAfterFrames = async () => {
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
    return location.href;
  };
  await eventually("it settles", async () => (await page.evaluate(urlAfterFrames)) === page.url());
}

function findChromium(): string {
  const directories = (process.env.PATH ?? "").split(delimiter);
  const found = directories.map((directory) => join(directory, "chromium")).find(existsSync);
  if (!found) throw new Error("chromium is not on PATH: install the package chromium");
  return found;
}

/** It writes only inside `directory`. */
export function launchChromium(directory: string): Promise<Browser> {
  return chromium.launch({
    executablePath: findChromium(),
    args: ["--disable-gpu", "--disable-quic"],
    env: { ...process.env, XDG_CACHE_HOME: directory, XDG_CONFIG_HOME: directory },
  });
}

export async function awaitDrawing(page: Page): Promise<void> {
  await page.waitForSelector('body[aria-busy="false"]');
  await settle(page);
}

async function visit(page: Page, path: string, body: (page: Page, path: string) => Promise<void>) {
  const url = pathToFileURL(path).href;
  const faults: string[] = [];
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("request", (request) => !request.url().startsWith(url) && faults.push(request.url()));
  await page.goto(url);
  const drawsItself = path.endsWith(".html") && (await page.locator("script").count()) > 0;
  if (drawsItself) await awaitDrawing(page);
  await body(page, path);
  assert.deepEqual(faults, []);
}

function writeFixture(path: string): void {
  const { dir, name } = parse(path);
  execFileSync(join(__dirname, "write_fixture_pages"), [dir, name]);
}

export function browserSuite(
  title: string,
  tests: (pageTest: PageTest) => Promise<void>,
  write = writeFixture,
): void {
  test(title, async (suite) => {
    const directory = mkdtempSync(join(tmpdir(), "flame-pages-"));
    let browser: Browser | undefined;
    try {
      const launched = (browser = await launchChromium(directory));
      await tests(async (name, fixture, body, options) => {
        await suite.test(name, async () => {
          const path = join(directory, fixture);
          if (!existsSync(path)) write(path);
          const viewport = { width: 1280, height: 720 };
          const page = await launched.newPage({ viewport, reducedMotion: "reduce", ...options });
          await visit(page, path, body).finally(() => page.close());
        });
      });
    } finally {
      await browser?.close();
      rmSync(directory, { recursive: true });
    }
  });
}

export async function textOf(page: Page, selector: string): Promise<string> {
  return (await page.textContent(selector)) ?? "";
}

/** Types a search as a user does, and gives what the page says of it. */
export async function matchedBy(page: Page, query: string): Promise<string> {
  await page.click("#search");
  await page.keyboard.press("ControlOrMeta+a");
  await page.keyboard.insertText(query);
  return textOf(page, "#matched");
}

/** What both formats must say of searches in the fixture "gateway". */
export async function checkSearches(page: Page): Promise<void> {
  assert.equal(await matchedBy(page, "malloc"), "30.00% matched");
  assert.equal(await matchedBy(page, "^route$"), "30.00% matched", "recursion counts once");
  assert.equal(await matchedBy(page, "route|malloc"), "40.00% matched", "nesting counts once");
  assert.equal(await matchedBy(page, "Malloc"), "No match");
  assert.equal(await matchedBy(page, "gateway"), "85.00% matched (threads)");
  assert.equal(await matchedBy(page, "wor|malloc"), "30.00% matched", "functions come first");
  const literal = "10.00% matched (as plain text: not a valid regex)";
  assert.equal(await matchedBy(page, "push_back("), literal);
  await page.keyboard.press("Escape");
  assert.equal(await textOf(page, "#matched"), "");
}

export async function checkOddNamesStayText(page: Page): Promise<void> {
  for (const query of ["</script>", "]]>", "a<b&c>", "&amp;", "31mred", "处理"]) {
    assert.equal(await matchedBy(page, query), "16.67% matched", query);
  }
  assert.equal(await page.title(), MARKUP);
  assert.equal(await page.locator("img, parsererror").count(), 0);
  assert.equal(await page.evaluate(() => "ran" in window), false);
}
