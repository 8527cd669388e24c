import { spanWeights } from "../latency/model/span_weights";
import type { ChosenSpans } from "../latency/model/spans";
import { ROOT } from "./tree";
import type { Paths } from "./paths";
import { type Measure, NOT_SUMMED, type Profile, ticksOf } from "./profile";
import { roundEstimates, sharesWithin } from "./sums";

/** Which samples count. Null lets any through. */
export interface Filter {
  pid: number | null;
  tid: number | null;
  cpu: number | null;
  fromTick: number;
  /** The first that is left out. */
  toTick: number;
  spans?: ChosenSpans;
}

export interface Costs {
  self: Float64Array;
  total: Float64Array;
}

/** The samples that pass a filter. Its own costs are by path. */
export interface Weights extends Costs {
  profile: Profile;
  paths: Paths;
  whole: number;
  /** The part of the whole that was cut from sums, and so has their stacks and not its own. */
  estimated: number;
  ofFunction: Costs;
}

function functionCosts(profile: Profile, paths: Paths, byPath: Costs): Costs {
  const self = new Float64Array(profile.functions.length);
  const total = new Float64Array(profile.functions.length);
  const { size, func, outermost } = paths;
  for (let path = ROOT; path < size; path++) {
    self[func[path]] += byPath.self[path];
    if (outermost[path]) total[func[path]] += byPath.total[path];
  }
  return { self, total };
}

function selfWeights(profile: Profile, measure: Measure, paths: Paths, filter: Filter) {
  const { pid, tid, cpu, fromTick, toTick } = filter;
  const passes = Uint8Array.from(profile.threads, (thread) =>
    Number((pid === null || thread.pid === pid) && (tid === null || thread.tid === tid)),
  );
  const self = new Float64Array(paths.size);
  const { thread, tick, weight, sums } = measure;
  const shares = sums && sharesWithin(sums, fromTick, toTick);
  let estimated = 0;
  for (let i = 0; i < weight.length; i++) {
    if (!passes[thread[i]] || (cpu !== null && measure.cpu[i] !== cpu)) continue;
    if (measure.hasDuration) {
      const ticks = ticksOf(profile, measure, i);
      const inside = Math.min(tick[i] + ticks, toTick) - Math.max(tick[i], fromTick);
      if (inside > 0) self[paths.ofSample[i]] += Math.round((weight[i] * inside) / ticks);
    } else if (shares && sums.group[i] !== NOT_SUMMED) {
      const share = shares[sums.group[i]];
      self[paths.ofSample[i]] += weight[i] * share;
      if (share < 1) estimated += weight[i] * share;
    } else if (tick[i] >= fromTick && tick[i] < toTick) {
      self[paths.ofSample[i]] += weight[i];
    }
  }
  if (estimated > 0) roundEstimates(self);
  return { self, estimated };
}

function giveMechanismsToCallers({ frames }: Profile, paths: Paths, self: Float64Array): void {
  for (let path = paths.size - 1; path > ROOT; path--) {
    if (!frames.waitMechanism[paths.frame[path]]) continue;
    self[paths.parent[path]] += self[path];
    self[path] = 0;
  }
}

export function weigh(profile: Profile, measure: Measure, paths: Paths, filter: Filter): Weights {
  const { self, estimated } =
    WITH_LATENCY && filter.spans
      ? { self: spanWeights(profile, measure, paths, filter), estimated: 0 }
      : selfWeights(profile, measure, paths, filter);
  const total = self.slice();
  for (let path = paths.size - 1; path > ROOT; path--) total[paths.parent[path]] += total[path];
  giveMechanismsToCallers(profile, paths, self);
  const ofFunction = functionCosts(profile, paths, { self, total });
  return { profile, paths, self, total, whole: total[ROOT], estimated, ofFunction };
}

/** What is left of `all` without a part of it. */
export function without(all: Weights, part: Weights): Weights {
  // Both were rounded.
  const less = (a: Float64Array, b: Float64Array) => a.map((value, i) => Math.max(value - b[i], 0));
  const left = (a: Costs, b: Costs) => ({
    self: less(a.self, b.self),
    total: less(a.total, b.total),
  });
  const costs = left(all, part);
  const ofFunction = left(all.ofFunction, part.ofFunction);
  return { ...all, ...costs, whole: costs.total[ROOT], ofFunction };
}
