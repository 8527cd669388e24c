// The board's tracks, on the made-up sensors of tracks_fixtures.cc.

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { boxOf, facts } from "./graph_page";
import { browserSuite, MARKUP, settle, textOf } from "./harness";

const LABEL_WIDTH = 150;
const ROW_HEIGHT = 20;

async function valuesAt(page: Page, share: number): Promise<string[]> {
  const { x, y, width } = await boxOf(page, "#board-rows");
  await page.mouse.move(x + LABEL_WIDTH + share * (width - LABEL_WIDTH), y + 10);
  return facts(page);
}

/** The pixels of a row that are drawn on, at a share of the run. */
async function heightAt(page: Page, share: number, row: number): Promise<number> {
  const read = (canvas: HTMLCanvasElement, [left, at, top]: number[]) => {
    const x = left + at * (canvas.width - left);
    const pixels = canvas.getContext("2d")?.getImageData(x, top, 1, 18).data;
    const colours = new Uint32Array(pixels?.buffer ?? []);
    return colours.filter((colour) => colour !== colours[0]).length;
  };
  await settle(page);
  return page.locator("#board-rows").evaluate(read, [LABEL_WIDTH, share, row * ROW_HEIGHT]);
}

browserSuite("the board's tracks", async (pageTest) => {
  await pageTest("show the fall, its cause, and a gap as a gap", "hot.html", async (page) => {
    assert.match(await textOf(page, "#board-findings"), /fell from 1,500 MHz .* reached 86.0 °C/);
    assert.deepEqual(await valuesAt(page, 0.5), ["600 MHz", "86.0 °C", "400.0 MiB"]);
    assert.deepEqual(await valuesAt(page, 0.85), ["1,500 MHz", "no reading", "400.0 MiB"]);
    assert.equal(await heightAt(page, 0.5, 0), 8);
    assert.equal(await heightAt(page, 0.85, 1), 0);
    assert.ok((await boxOf(page, "#scroller")).y < 360);
  });

  await pageTest("fold the dull ones away, and share the dragging", "hot.html", async (page) => {
    assert.equal(await textOf(page, "#board-fold"), "10 more board tracks");
    await page.click("#board-fold");
    assert.equal((await boxOf(page, "#board-rows")).height, 13 * ROW_HEIGHT);
    await valuesAt(page, 0.4);
    await page.mouse.down();
    await valuesAt(page, 0.6);
    await page.mouse.up();
    await page.waitForURL(/from=/);
    const range = new URLSearchParams(new URL(page.url()).hash.slice(1));
    assert.deepEqual(["from", "to"].map((end) => Math.round(Number(range.get(end)))), [40, 60]);
  });

  await pageTest("keep one second's dip in a day, in little room", "hot_day.html", async (page) => {
    assert.equal((await valuesAt(page, 0.25))[2], "100.0 to 400.0 MiB");
    assert.ok((await textOf(page, "#board-findings")).includes(MARKUP));
    assert.equal(await page.locator("img").count(), 0);
    const data = (await page.locator("#profile").textContent()) ?? "";
    const { tracks } = JSON.parse(data) as { tracks: unknown };
    assert.ok(JSON.stringify(tracks).length < 30e3);
  });
});
