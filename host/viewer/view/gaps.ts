// How missing samples look and read, on the timeline, in its tooltip and in the legend.

import { element } from "../common/dom";
import type { Gap } from "../model/gaps";
import { GapCause, type Profile } from "../model/profile";
import { blankCanvas } from "./canvas";
import { currentPalette } from "./palette";

const SWATCH = { width: 20, height: 19 };

const CAUSE_TEXTS = {
  [GapCause.Link]: "the link to the board was down or too slow",
  [GapCause.Damage]: "the recording is damaged",
  [GapCause.NotRecorded]: "it lies between recordings that were joined",
};

const HEADINGS = {
  all: "All samples missing",
  some: "Some samples missing",
  unrecorded: "Not recorded",
};

type GapLook = keyof typeof HEADINGS;

export function lookOf({ cause, kept }: Gap): GapLook {
  if (cause === GapCause.NotRecorded) return "unrecorded";
  return kept === 0 ? "all" : "some";
}

/** All missing is cross-hatched, some is striped over the bars, and not recorded is barred. */
export function paintGap(
  context: CanvasRenderingContext2D,
  look: GapLook,
  [x, y, width, height]: [number, number, number, number],
): void {
  const palette = currentPalette();
  const spacing = 7;
  context.save();
  context.beginPath();
  context.rect(x, y, width, height);
  context.clip();
  context.fillStyle = palette.gap;
  context.globalAlpha = look === "some" ? 0.3 : 1;
  context.fill();
  context.globalAlpha = 1;
  context.beginPath();
  for (let left = Math.floor((x - height) / spacing) * spacing; left < x + width; left += spacing) {
    context.moveTo(left + 0.5, y);
    context.lineTo(left + 0.5 + (look === "unrecorded" ? 0 : height), y + height);
    if (look !== "all") continue;
    context.moveTo(left, y + height);
    context.lineTo(left + height, y);
  }
  context.strokeStyle = palette.gapLines;
  context.stroke();
  context.restore();
}

function missingText(gaps: Gap[]): string {
  const count = gaps.reduce((sum, { missing }) => sum + missing, 0);
  if (count === 0) return "an unknown number";
  const isExact = !gaps.some(({ hasUncounted }) => hasUncounted);
  return `${isExact ? "" : "at least "}${count.toLocaleString("en")}`;
}

/** Ever shorter ways to write on it what it is. */
export function gapLabels(gap: Gap): string[] {
  if (gap.cause === GapCause.NotRecorded) return ["not recorded"];
  if (gap.cause === GapCause.Damage) return ["recording damaged", "damaged"];
  return gap.missing === 0 ? ["dropped"] : [`${missingText([gap])} dropped`, "dropped"];
}

export function describeGap({ tickNs }: Profile, gap: Gap): { heading: string; facts: string[][] } {
  const [from, to] = [gap.fromTick, gap.toTick].map((tick) => ((tick * tickNs) / 1e9).toFixed(2));
  return {
    heading: HEADINGS[lookOf(gap)],
    facts: [
      ["Time", from === to ? `${from} s` : `${from}–${to} s`],
      ["Missing", lookOf(gap) === "unrecorded" ? "" : missingText([gap])],
      ["Kept", gap.kept > 0 ? gap.kept.toLocaleString("en") : ""],
      ["Cause", CAUSE_TEXTS[gap.cause]],
    ],
  };
}

/** A key for each look that the timeline has. */
export function gapLegend(gaps: Gap[]): HTMLLIElement[] {
  return (Object.keys(HEADINGS) as GapLook[]).flatMap((look) => {
    const alike = gaps.filter((gap) => lookOf(gap) === look);
    if (alike.length === 0) return [];
    const swatch = element("canvas", {});
    const { width, height } = SWATCH;
    paintGap(blankCanvas(swatch, width, height), look, [0, 0, width, height]);
    const amount = look === "unrecorded" ? "" : ` (${missingText(alike)})`;
    return [element("li", {}, swatch, HEADINGS[look].toLowerCase() + amount)];
  });
}
