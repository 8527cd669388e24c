import { spanWeights } from "../latency/model/span_weights";
import type { ChosenSpans } from "../latency/model/spans";
import { ROOT } from "./tree";
import type { Paths } from "./paths";
import { type Measure, type Profile, ticksOf } from "./profile";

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
  const { thread, tick, weight } = measure;
  for (let i = 0; i < weight.length; i++) {
    if (!passes[thread[i]] || (cpu !== null && measure.cpu[i] !== cpu)) continue;
    if (measure.hasDuration) {
      const ticks = ticksOf(profile, measure, i);
      const inside = Math.min(tick[i] + ticks, toTick) - Math.max(tick[i], fromTick);
      if (inside > 0) self[paths.ofSample[i]] += Math.round((weight[i] * inside) / ticks);
    } else if (tick[i] >= fromTick && tick[i] < toTick) {
      self[paths.ofSample[i]] += weight[i];
    }
  }
  return self;
}

function giveMechanismsToCallers({ functions }: Profile, paths: Paths, self: Float64Array): void {
  for (let path = paths.size - 1; path > ROOT; path--) {
    if (!functions[paths.func[path]].waitMechanism) continue;
    self[paths.parent[path]] += self[path];
    self[path] = 0;
  }
}

export function weigh(profile: Profile, measure: Measure, paths: Paths, filter: Filter): Weights {
  const self =
    WITH_LATENCY && filter.spans
      ? spanWeights(profile, measure, paths, filter)
      : selfWeights(profile, measure, paths, filter);
  const total = self.slice();
  for (let path = paths.size - 1; path > ROOT; path--) total[paths.parent[path]] += total[path];
  giveMechanismsToCallers(profile, paths, self);
  const ofFunction = functionCosts(profile, paths, { self, total });
  return { profile, paths, self, total, whole: total[ROOT], ofFunction };
}
