// Works the flame graph page as a user does. A place in the graph is a share of its width in a row.

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { awaitDrawing, settle, textOf } from "./harness";

export const ROW_HEIGHT = 20;

async function pointedName(page: Page): Promise<string> {
  return (await page.isVisible("#tooltip")) ? textOf(page, "#tooltip strong") : "";
}

/** Gives the name that the tooltip shows. */
export async function hover(page: Page, share: number, row: number): Promise<string> {
  const canvas = await page.locator("#graph").boundingBox();
  assert.ok(canvas);
  await page.mouse.move(canvas.x + share * canvas.width, canvas.y + (row + 0.5) * ROW_HEIGHT);
  return pointedName(page);
}

export async function click(page: Page, share: number, row: number): Promise<void> {
  await hover(page, share, row);
  await page.mouse.down();
  await page.mouse.up();
}

export async function zoom(page: Page, share: number, row: number): Promise<void> {
  await page.keyboard.down("Shift");
  await click(page, share, row);
  await page.keyboard.up("Shift");
}

export async function press(page: Page, ...keys: string[]): Promise<string> {
  for (const key of keys) await page.keyboard.press(key);
  return pointedName(page);
}

/** The red, green, blue and alpha near the top of a row, clear of any label. */
export async function colourAt(page: Page, share: number, row: number): Promise<number[]> {
  const read = (canvas: HTMLCanvasElement, [x, y]: number[]) => {
    const context = canvas.getContext("2d");
    const pixel = context?.getImageData(x * canvas.width, y * devicePixelRatio, 1, 1);
    return Array.from(pixel?.data ?? []);
  };
  await settle(page);
  return page.locator("#graph").evaluate(read, [share, row * ROW_HEIGHT + 2]);
}

export const facts = (page: Page) => page.locator("#tooltip dd").allTextContents();

export async function boxOf(page: Page, selector: string) {
  await settle(page);
  const box = await page.locator(selector).boundingBox();
  assert.ok(box, selector);
  return box;
}

/** The URL's, without the "#". */
export async function fragmentOf(page: Page): Promise<string> {
  await settle(page);
  return new URL(page.url()).hash.slice(1);
}

export async function setting(page: Page, name: string): Promise<string | null> {
  return new URLSearchParams(await fragmentOf(page)).get(name);
}

export async function reload(page: Page): Promise<void> {
  await settle(page);
  await page.reload();
  await awaitDrawing(page);
}

/** As from a bookmark. */
export async function open(page: Page, fragment: string): Promise<void> {
  await page.evaluate((hash) => (location.hash = hash), fragment);
  await reload(page);
}

/** Back through the history for a negative count, and otherwise forward. */
export async function travel(page: Page, steps: number): Promise<void> {
  for (let step = 0; step < Math.abs(steps); step++) {
    await settle(page);
    await (steps < 0 ? page.goBack() : page.goForward());
  }
  await settle(page);
}
