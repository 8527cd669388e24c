// Reads what host/profiling/diff/diff_html.cc writes. The page's profile then has one measure, with
// the rows of the side before and then those of the side after.

import type { Both, Figures } from "./change";
import { column } from "./columns";
import { Comparison, type Side } from "./comparison";
import type { Noise, NoiseOf } from "./noise";
import type { Paths } from "./paths";
import type { Column, Measure, Profile } from "./profile";
import { ROOT } from "./tree";
import { type Costs, type Filter, weigh, type Weights } from "./weights";

interface DiffSide extends Pick<Measure, "unit" | "sampleWeight"> {
  name: string;
  /** What was recorded. */
  line: string;
  firstRow: number;
  endRow: number;
  /** With no filter. */
  whole: number;
  valuePerWeight: number;
}

export interface Diff {
  sides: Both<DiffSide>;
  figures: Figures;
  /** Says what the figures are. */
  explanation: string;
  verdict: string[];
  /** The functions in the verdict, as it writes them. */
  named: { func: number; text: string }[];
  /** Beyond noise, in a function or in the total. */
  hasChanged: boolean;
  /** As decodeSource takes it, or empty. The page's own source is that of the side after. */
  sourceBefore: string;
  /** Files that both sides had in the same build, so that their lines can be compared. */
  unchangedFiles: string[];
  order: Column;
  noiseOf: NoiseOf | null;
}

/** By function, as the bits of 32-bit floats. */
type NoiseData = Record<keyof Noise, string>;

interface DiffData extends Omit<Diff, "order" | "noiseOf">, Pick<Measure, "caveats" | "emptyText"> {
  order: string;
  noise?: Record<keyof Costs, NoiseData>;
}

async function decodeNoise(data: NoiseData): Promise<(func: number) => Noise> {
  const floats = async (text: string) =>
    new Float32Array(new Uint32Array(await column(text)).buffer);
  const [grain, limit, grew, shrank] = await Promise.all(
    [data.grain, data.limit, data.partGrewLimit, data.partShrankLimit].map(floats),
  );
  return (func) => ({
    grain: grain[func],
    limit: limit[func],
    partGrewLimit: grew[func],
    partShrankLimit: shrank[func],
  });
}

export async function withDiff(profile: Profile, json: string): Promise<Profile> {
  const { order, noise, caveats, emptyText, ...data } = JSON.parse(json) as DiffData;
  const ofCost = noise && {
    self: await decodeNoise(noise.self),
    total: await decodeNoise(noise.total),
  };
  const noiseOf: NoiseOf | null = ofCost ? (func, cost) => ofCost[cost](func) : null;
  return {
    ...profile,
    measures: [{ ...profile.measures[0], caveats, moreCaveats: undefined, emptyText }],
    diff: { ...data, order: await column(order), noiseOf },
  };
}

function weighSide(profile: Profile, paths: Paths, filter: Filter, side: DiffSide) {
  const rows = <Rows extends Column>(all: Rows) => all.subarray(side.firstRow, side.endRow) as Rows;
  const [both] = profile.measures;
  const measure: Measure = {
    ...both,
    unit: side.unit,
    sampleWeight: side.sampleWeight,
    tick: rows(both.tick),
    thread: rows(both.thread),
    cpu: rows(both.cpu),
    stack: rows(both.stack),
    weight: rows(both.weight),
  };
  const weights = weigh(profile, measure, { ...paths, ofSample: rows(paths.ofSample) }, filter);
  return { measure, weights: { ...weights, paths } };
}

/** So that what was removed has a box too. */
function meanOf([before, after]: Both<Side>): Weights {
  const mean = (first: Float64Array, second: Float64Array) => {
    const means = new Float64Array(first.length);
    const [a, b] = [before.valuePerWeight / 2, after.valuePerWeight / 2];
    for (let i = 0; i < means.length; i++) means[i] = first[i] * a + second[i] * b;
    return means;
  };
  const means = (a: Costs, b: Costs) => ({
    self: mean(a.self, b.self),
    total: mean(a.total, b.total),
  });
  const costs = means(before.weights, after.weights);
  const ofFunction = means(before.weights.ofFunction, after.weights.ofFunction);
  return { ...after.weights, ...costs, whole: costs.total[ROOT], ofFunction };
}

export function compareSides(profile: Profile, diff: Diff, paths: Paths, filter: Filter) {
  const { figures, noiseOf, order } = diff;
  const weighed = diff.sides.map((side) => weighSide(profile, paths, filter, side));
  // A thread that only one side has would be 100% of that side, against nothing to judge it by.
  const isOnBothSides = weighed.every(({ weights }) => weights.whole > 0);
  const sides = diff.sides.map((side, index): Side => {
    const whole = isOnBothSides ? weighed[index].weights.whole : side.whole;
    const valuePerWeight = figures.unit ? side.valuePerWeight : 100 / (whole || 1);
    return { ...weighed[index], name: side.name, whole, valuePerWeight };
  }) as Both<Side>;
  const isWhole = filter.pid === null && filter.tid === null && filter.cpu === null;
  return new Comparison(sides, meanOf(sides), { figures, noiseOf, ...(isWhole && { order }) });
}
