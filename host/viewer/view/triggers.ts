// What made the recording save its past: in the header, and as marks on the timeline.

import { byId, element, setText } from "../common/dom";
import type { Trigger } from "../model/profile";
import { currentPalette } from "./palette";

const FLAG_HEIGHT = 13;

/** A rewrite between the press and the release would lose a click on a link. */
let listed: Trigger[] | null = null;

function sentences({ text, spike }: Trigger): (Node | string)[] {
  if (!spike) return [text];
  const href = `#${new URLSearchParams({ from: spike.from, to: spike.to }).toString()}`;
  const link = element("a", { href }, "Show that moment");
  return [text, element("br", {}), element("b", {}, spike.text), ". ", link];
}

export function listTriggers(triggers: Trigger[]): void {
  if (listed === triggers) return;
  listed = triggers;
  byId("trigger").hidden = triggers.length !== 1;
  byId("triggers").hidden = triggers.length < 2;
  if (triggers.length === 1) byId("trigger").replaceChildren(...sentences(triggers[0]));
  if (triggers.length < 2) return;
  setText(byId("trigger-count"), `${triggers.length.toLocaleString("en")} triggers`);
  byId("first-trigger").replaceChildren(...sentences(triggers[0]));
  const items = triggers.map((trigger) => element("li", {}, ...sentences(trigger)));
  byId("trigger-list").replaceChildren(...items);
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
