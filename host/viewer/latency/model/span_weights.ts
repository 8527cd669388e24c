// The self weights of what happened inside the chosen spans, as `--span` has them.

import type { Paths } from "../../model/paths";
import { type Measure, type Profile, ticksOf } from "../../model/profile";
import { ROOT } from "../../model/tree";
import type { Filter } from "../../model/weights";

/** The part of a row's weight that passes the filter. */
function weightWithin(profile: Profile, measure: Measure, filter: Filter, row: number): number {
  const { pid, tid, cpu, fromTick, toTick, spans } = filter;
  const thread = profile.threads[measure.thread[row]];
  const isOther = (wanted: number | null, own: number) => wanted !== null && own !== wanted;
  if (isOther(pid, thread.pid) || isOther(tid, thread.tid)) return 0;
  if (isOther(cpu, measure.cpu[row])) return 0;
  // A sample fills its tick, and is in a span if most of that is.
  const [tick, ticks] = [measure.tick[row], ticksOf(profile, measure, row) || 1];
  const [from, to] = [Math.max(tick, fromTick), Math.min(tick + ticks, toTick)];
  const share = (spans?.ofThread[measure.thread[row]]?.covered(from, to) ?? 0) / ticks;
  return measure.weight[row] * (measure.hasDuration ? share : Math.round(share));
}

/** One thread's running time within the spans, and its samples there. */
interface Running {
  time: number;
  stacks: number[];
  pathOfStack: Map<number, number>;
}

function threadPath({ parent }: Paths, path: number): number {
  while (path !== ROOT && parent[path] !== ROOT) path = parent[path];
  return path;
}

/**
 * Wall time shares a thread's running time among its samples, but not at their exact times. What
 * lies in the spans is therefore shared again, among the samples that were taken there.
 */
export function spanWeights(profile: Profile, measure: Measure, paths: Paths, filter: Filter) {
  const self = new Float64Array(paths.size);
  const isSampled = new Uint8Array(profile.stacks.parent.length);
  const threads = profile.threads.map(
    (): Running => ({ time: 0, stacks: [], pathOfStack: new Map() }),
  );
  const sampled = profile.measures.find(({ name }) => name === profile.latency?.sampledMeasure);
  for (let row = 0; sampled && measure.hasRunningTime && row < sampled.stack.length; row++) {
    isSampled[sampled.stack[row]] = 1;
    if (weightWithin(profile, sampled, filter, row) === 0) continue;
    threads[sampled.thread[row]].stacks.push(sampled.stack[row]);
  }
  for (let row = 0; row < measure.stack.length; row++) {
    const weight = weightWithin(profile, measure, filter, row);
    if (isSampled[measure.stack[row]]) {
      const running = threads[measure.thread[row]];
      running.time += weight;
      running.pathOfStack.set(measure.stack[row], paths.ofSample[row]);
    } else {
      self[paths.ofSample[row]] += weight;
    }
  }
  for (const { time, stacks, pathOfStack } of threads.filter(({ time }) => time > 0)) {
    const unsampled = threadPath(paths, [...pathOfStack.values()][0]);
    if (stacks.length === 0) self[unsampled] += time;
    for (const stack of stacks) self[pathOfStack.get(stack) ?? unsampled] += time / stacks.length;
  }
  return self.map(Math.round);
}
