// The time axis of the threads' tracks, and where times lie on it.

import { byId } from "../../common/dom";
import { blankCanvas, FONT_FAMILY } from "../../view/canvas";
import { currentPalette } from "../../view/palette";
import { LABEL_WIDTH } from "../../view/timeline";
import { TICKS_PER_SECOND } from "../model/latency";
import type { LatencyScene, Window } from "../scene";
import { ticksText } from "./words";

const HEIGHT = 22;
const MIN_MARK_SPACING = 80;
/** Marks nearer than this differ only in late digits, so they count from the first. */
const MIN_ABSOLUTE_STEP = 1000;

/** Between ticks and a track's pixels. */
export class Scale {
  readonly width = byId("tracks").clientWidth;
  readonly ticksPerPixel: number;

  constructor(private readonly window: Window) {
    this.ticksPerPixel = (window.right - window.left) / Math.max(1, this.width - LABEL_WIDTH);
  }

  /** Kept within the plot. */
  x(tick: number): number {
    const x = LABEL_WIDTH + (tick - this.window.left) / this.ticksPerPixel;
    return Math.min(Math.max(x, LABEL_WIDTH), this.width);
  }

  tick(x: number): number {
    return this.window.left + (x - LABEL_WIDTH) * this.ticksPerPixel;
  }
}

export function drawAxis({ window, whole }: LatencyScene, scale: Scale): void {
  const canvas = byId<HTMLCanvasElement>("track-axis");
  const context = blankCanvas(canvas, scale.width, HEIGHT);
  const palette = currentPalette();
  context.font = `11px ${FONT_FAMILY}`;
  context.fillStyle = palette.muted;
  if (window.left <= whole.left && window.right >= whole.right) {
    // The overview's axis, just above, is then this one too.
    canvas.ariaLabel = "The whole recording";
    context.fillText("Scroll to zoom, and drag to pan", LABEL_WIDTH, HEIGHT - 7);
    return;
  }
  const least = scale.ticksPerPixel * MIN_MARK_SPACING;
  const decade = 10 ** Math.max(0, Math.floor(Math.log10(least)));
  const step = decade * ([1, 2, 5].find((times) => times * decade >= least) ?? 10);
  const first = Math.ceil(window.left / step) * step;
  const labels: string[] = [];
  for (let tick = first; tick < window.right; tick += step) {
    const isAbsolute = tick === first || step >= MIN_ABSOLUTE_STEP;
    const label = isAbsolute ? `${tick / TICKS_PER_SECOND} s` : `+${ticksText(tick - first)}`;
    const x = Math.round(scale.x(tick));
    context.fillRect(x, 8, 1, HEIGHT - 9);
    if (x + 4 + context.measureText(label).width > scale.width) break;
    context.fillText(label, x + 4, HEIGHT - 5);
    labels.push(label);
  }
  canvas.ariaLabel = labels.join(", ");

  // Which part of the overview this is.
  const overview = new Scale(whole);
  const [left, right] = [overview.x(window.left), overview.x(window.right)];
  const width = Math.max(right - left, 4);
  context.fillStyle = palette.ink;
  context.fillRect(Math.min(left, scale.width - width), 0, width, 3);
}
