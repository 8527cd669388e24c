// Whether a change can be chance. The limits of a diff come from host/profiling/diff, and allow for
// the number of functions and for the variation between runs.

import type { Both } from "./change";
import type { Costs } from "./weights";

/** As Noise in host/profiling/diff/diff.h. */
export interface Noise {
  grain: number;
  limit: number;
  partGrewLimit: number;
  partShrankLimit: number;
}

export type NoiseOf = (func: number, cost: keyof Costs) => Noise;

/** With fewer samples than this, no change can stand out, and so none counts as a test. */
const LEAST_TESTED_SAMPLES = 8;
const FALSE_ALARMS = 0.05;

/**
 * As score_of in host/profiling/diff/noise.h: the signed root of the G statistic, with Yates's
 * correction. `exposures` are all the samples of each side, or for amounts those in one unit.
 */
export function scoreOf(counts: Both<number>, exposures: Both<number>, isShare: boolean): number {
  const sum = counts[0] + counts[1];
  const expectedAfter = (sum * exposures[1]) / (exposures[0] + exposures[1]);
  const expectedBefore = sum - expectedAfter;
  const size = Math.abs(counts[1] - expectedAfter) - 0.5;
  if (!(size > 0)) return 0;
  const excess = counts[1] > expectedAfter ? size : -size;
  const cell = (expected: number, more: number) =>
    (expected + more) * Math.log1p(more / expected) - more;
  let deviance = cell(expectedAfter, excess) + cell(expectedBefore, -excess);
  if (isShare) {
    deviance += cell(exposures[1] - expectedAfter, -excess);
    deviance += cell(exposures[0] - expectedBefore, excess);
  }
  return Math.sign(excess) * Math.sqrt(2 * Math.max(deviance, 0));
}

/** For two parts of one recording: a bound on Bonferroni's limit for the functions that it has. */
export function noiseWithin(totals: Float64Array, sampleWeight: number): NoiseOf {
  const tested = totals.filter((total) => total >= LEAST_TESTED_SAMPLES * sampleWeight).length;
  const limit = Math.sqrt(2 * Math.log((2 * Math.max(tested, 1)) / FALSE_ALARMS));
  const noise = { grain: 1, limit, partGrewLimit: limit, partShrankLimit: limit };
  return () => noise;
}
