// What made the recording save its past: in the header, and as marks on the timeline.

import { byId, element, setText } from "../common/dom";
import type { Trigger } from "../model/profile";
import { currentPalette } from "./palette";

const FLAG_HEIGHT = 13;

export function listTriggers(triggers: Trigger[]): void {
  const lines = triggers.map(({ text }) => text);
  byId("trigger").hidden = lines.length !== 1;
  byId("triggers").hidden = lines.length < 2;
  setText(byId("trigger"), lines.length === 1 ? lines[0] : "");
  if (lines.length < 2) return;
  setText(byId("trigger-count"), `${lines.length.toLocaleString("en")} triggers`);
  setText(byId("first-trigger"), lines[0]);
  byId("trigger-list").replaceChildren(...lines.map((line) => element("li", {}, line)));
}

/** A line for each, with its condition on the left, clear of the event, where there is room. */
export function markTriggers(
  context: CanvasRenderingContext2D,
  triggers: Trigger[],
  xOf: (tick: number) => number,
  [left, y, right, height]: [number, number, number, number],
): void {
  const palette = currentPalette();
  let free = left;
  for (const { tick, condition } of triggers) {
    const x = Math.max(left, Math.min(Math.round(xOf(tick)), right - 2));
    const width = Math.ceil(context.measureText(condition).width) + 8;
    context.fillStyle = palette.match;
    context.fillRect(x, y, 2, height);
    if (x - width >= free) {
      context.fillRect(x - width, y, width, FLAG_HEIGHT);
      context.fillStyle = palette.matchInk;
      context.fillText(condition, x - width + 4, y + FLAG_HEIGHT - 3);
    }
    free = x + 4;
  }
}
