// Searching the page and the SVG, which must agree.

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { browserSuite, matchedBy, textOf } from "./harness";

const PLAIN = " (as plain text)";

/** Each function of the fixture "punctuated" has a tenth of it. */
async function checkNamesAsShown(page: Page): Promise<void> {
  for (const [query, remark] of [
    ["Table::operator[]", PLAIN],
    ["Table::operator()", PLAIN],
    ["operator|", PLAIN],
    ["hot+0x1243", PLAIN],
    ["[preempted]", PLAIN],
    ["main.(*Conn).Read", " (as plain text: not a valid regex)"],
    ["helper (net.c)", PLAIN],
    ["Map<…>::find", ""],
    ["Map<…>::fi…", ""],
    ["schedule [k]", PLAIN],
    ["schedule (sleeping)", PLAIN],
    [" hot+0x1243 ", PLAIN],
  ]) {
    assert.equal(await matchedBy(page, query), `10.00% matched${remark}`, query);
  }
  assert.equal(await matchedBy(page, "[runnable]"), `No match${PLAIN}`);
  assert.equal(await matchedBy(page, "(sd-pam)"), "100.00% matched (threads, as plain text)");
}

async function checkPatterns(page: Page): Promise<void> {
  for (const [query, share] of [
    ["^Table::", 30],
    ["operator\\[\\]", 10],
    ["operator.$", 10],
    ["hot|helper", 20],
    ["^[hs]", 30],
    ["0x[0-9]+", 10],
    [".", 100],
    [".*", 100],
  ] as const) {
    assert.equal(await matchedBy(page, query), `${share}.00% matched`, query);
  }
}

browserSuite("searching", async (test) => {
  for (const fixture of ["punctuated.html", "punctuated.svg"]) {
    await test(`${fixture} finds names as shown, and patterns`, fixture, async (page) => {
      await checkNamesAsShown(page);
      await checkPatterns(page);
    });
  }

  await test("Enter pivots on each match in turn", "gateway.html", async (page) => {
    const pivotAfter = async (key: string) => {
      await page.keyboard.press(key);
      return textOf(page, "#pivot");
    };
    await matchedBy(page, "nothing");
    assert.equal(await pivotAfter("Enter"), "");
    await matchedBy(page, "write");
    assert.equal(await pivotAfter("Enter"), "write", "the very name leads the hotter one");
    assert.equal(await pivotAfter("Enter"), "ksys_write");
    assert.equal(await pivotAfter("Shift+Enter"), "write");
    await matchedBy(page, "worker");
    assert.equal(await pivotAfter("Enter"), "worker");
    assert.equal(await matchedBy(page, "[kernel]"), "10.00% matched (modules, as plain text)");
  });

  await test("Enter zooms the SVG to each match in turn", "gateway.svg", async (page) => {
    const callerAfterEnter = async () => {
      await page.keyboard.press("Enter");
      return page.locator(".caller:not(.hidden) text").last().textContent();
    };
    await matchedBy(page, "malloc");
    assert.deepEqual([await callerAfterEnter(), await callerAfterEnter()], ["route", "parse"]);
  });
});
