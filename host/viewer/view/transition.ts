import type { Span } from "../layout";

const DURATION_MS = 180;
const reducedMotion = matchMedia("(prefers-reduced-motion: reduce)");

/** A box on the screen. */
export interface Placed extends Span {
  y: number;
  func: number;
  /** The function that it stands on. */
  parentFunc: number;
}

/** Slides each box from where the same call, or else the same function, was before. */
export class Transition {
  private readonly startedMs = performance.now();
  private readonly before = new Map<number, Placed[]>();

  constructor(boxes: Placed[]) {
    for (const box of boxes) {
      if (!this.before.has(box.func)) this.before.set(box.func, []);
      this.before.get(box.func)?.push(box);
    }
  }

  /** Eased, from 0 to 1. */
  progress(): number {
    const elapsed = reducedMotion.matches ? 1 : (performance.now() - this.startedMs) / DURATION_MS;
    return 1 - (1 - Math.min(elapsed, 1)) ** 3;
  }

  /** Null for a box that was not on the screen. */
  between(box: Placed, progress: number): Placed | null {
    const distance = (other: Placed) =>
      (other.parentFunc === box.parentFunc ? 0 : 1e6) + Math.abs(other.y - box.y) - other.width;
    const from = this.before.get(box.func)?.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    if (!from) return null;
    const mix = (key: "x" | "y" | "width") => from[key] + (box[key] - from[key]) * progress;
    return { ...box, x: mix("x"), y: mix("y"), width: mix("width") };
  }
}
