// Reads times out of a measure whose samples the host has summed.

import type { Measure, Sums } from "./profile";

/** Binary fractions add up exactly, in any order. */
const ESTIMATE_STEP = 1 / 1024;

function groupCount({ group }: Sums): number {
  return (group[group.length - 1] ?? 0) + 1;
}

/** By group: the share of its weight that lies in a range of ticks. */
export function sharesWithin(sums: Sums, fromTick: number, toTick: number): Float64Array {
  const { tick, ticks, group, weight } = sums.slices;
  const inside = new Float64Array(groupCount(sums));
  if (fromTick <= 0 && toTick === Infinity) return inside.fill(1);
  const whole = inside.slice();
  for (let i = 0; i < tick.length; i++) {
    const overlap = Math.min(tick[i] + ticks[i], toTick) - Math.max(tick[i], fromTick);
    whole[group[i]] += weight[i];
    if (overlap > 0) inside[group[i]] += weight[i] * (overlap / ticks[i]);
  }
  return inside.map((part, id) => part && part / whole[id]);
}

/** Rounds each weight, and keeps their total. */
export function roundEstimates(weights: Float64Array): void {
  for (let i = 0, owed = 0; i < weights.length; i++) {
    if (weights[i] === 0) continue;
    owed += weights[i];
    weights[i] = Math.max(0, Math.round(owed / ESTIMATE_STEP)) * ESTIMATE_STEP;
    owed -= weights[i];
  }
}

/** Slices have no CPU, so each gives a CPU the share that it has of the group. */
export function visitSlices(
  measure: Measure,
  sums: Sums,
  cpu: number | null,
  visit: (thread: number, tick: number, ticks: number, weight: number) => void,
): void {
  const threads = new Int32Array(groupCount(sums));
  const [onCpu, whole] = [new Float64Array(threads.length), new Float64Array(threads.length)];
  for (let row = 0; row < sums.group.length; row++) {
    const id = sums.group[row];
    threads[id] = measure.thread[row];
    whole[id] += measure.weight[row];
    if (cpu === null || measure.cpu[row] === cpu) onCpu[id] += measure.weight[row];
  }
  const { tick, ticks, group, weight } = sums.slices;
  for (let i = 0; i < tick.length; i++) {
    const id = group[i];
    if (onCpu[id] > 0) visit(threads[id], tick[i], ticks[i], weight[i] * (onCpu[id] / whole[id]));
  }
}
