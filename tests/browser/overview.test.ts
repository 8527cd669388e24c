import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { facts, hover } from "./graph_page";
import { browserSuite, textOf } from "./harness";

const entries = (page: Page, line: string) => page.locator(`${line} li`).allTextContents();

async function pivotBy(page: Page, name: string): Promise<string> {
  await page.locator("#overview-lines").getByRole("button", { name, exact: true }).first().click();
  await page.waitForFunction((to) => document.querySelector("#pivot")?.textContent === to, name);
  return textOf(page, "#pivot-costs");
}

browserSuite("the page's first screen", async (test) => {
  await test("names the processes, the user's code and the path", "board.html", async (page) => {
    const busiest = ["70.00%broker", "20.00%logger", "10.00%cron"];
    assert.deepEqual(await entries(page, "#busiest"), busiest);
    const [first, second] = await entries(page, "#own-code");
    assert.equal(first, "60.00%matchesapp.c:7, mostly in std::compile");
    assert.equal(second, "20.00%flush");
    const path = ["broker", "worker-*", "serve", "matches", "std::compile"];
    assert.deepEqual(await entries(page, "#hottest-path"), path);
    assert.equal(await pivotBy(page, "matches"), "60.00% total · 0.00% self");
    assert.equal(await pivotBy(page, "broker"), "70.00% total · 0.00% self");
  });

  const small = { viewport: { width: 800, height: 600 } };
  const keepsCause = async (page: Page) => {
    const box = await page.locator("#own-code button").first().boundingBox();
    assert.ok(box && box.y + box.height < 150 && box.x + box.width < 800);
    assert.equal(await page.isVisible("#busiest dd"), false);
  };
  await test("keeps the user's code in a small window", "board.html", keepsCause, small);

  await test("roots the graph at processes, with like threads", "board.html", async (page) => {
    assert.equal(await hover(page, 0.4, 1), "broker");
    assert.deepEqual((await facts(page)).at(-1), "every process of this name");
    assert.equal(await hover(page, 0.05, 2), "broker");
    assert.equal(await hover(page, 0.4, 2), "worker-*");
    assert.equal((await facts(page))[0], "60.00% · 600 samples");
    assert.equal(await hover(page, 0.4, 4), "matches");
    assert.equal(await hover(page, 0.9, 1), "logger");
    assert.ok((await page.locator("#tid option").allTextContents()).includes("worker-2 (12)"));
  });

  await test("shows three warnings, and folds the rest away", "board.html", async (page) => {
    const shown = "half are guessed · a fifth lack inlined frames · a tenth lack a caller";
    assert.equal(await textOf(page, "#caveat-line"), shown);
    await page.click("#caveat-count");
    assert.doesNotMatch(await page.innerText("#caveats"), /ring/);
    await page.getByText("1 more warning").click();
    assert.equal(await page.innerText("#more-caveat-list"), "the ring is small");
  });

  await test("has the same roots and warnings in an SVG", "board.svg", async (page) => {
    const titles = (await page.locator("#graph title").allTextContents()).join("\n");
    assert.match(titles, /^broker \(700 samples.* · process$/m);
    assert.match(titles, /^worker-\* \(600 samples/m);
    const notes = await page.locator(".note").allTextContents();
    assert.equal(notes.length, 4);
    assert.match(notes[3], /--all-warnings lists 1 more warning$/);
  });
});
