// Who ran when: what the filters offer and the timeline shows.

import type { Measure, Profile } from "./profile";

const MIN_BINS = 20;
const MAX_BINS = 300;
/** With fewer, a steady thread would seem to flicker. */
const SAMPLES_PER_BIN = 12;

export interface Census {
  /** Names by pid, tid and number, of those that have samples. */
  processes: Map<number, string>;
  threads: Map<number, { pid: number; name: string }>;
  cpus: number[];
  firstTick: number;
  /** One past the last. */
  endTick: number;
  /** False for input without times, where every sample is at 0. */
  timed: boolean;
  binCount: number;
}

export interface Lane {
  tid: number;
  name: string;
  total: number;
  bins: Float32Array;
}

export interface Activity {
  /** Busiest first. */
  lanes: Lane[];
  lanePeak: number;
}

export function takeCensus(profile: Profile, { thread, cpu, tick }: Measure): Census {
  const samples = new Int32Array(profile.threads.length);
  const cpus = new Set<number>();
  let [firstTick, lastTick] = [tick.length > 0 ? tick[0] : 0, 0];
  for (let i = 0; i < tick.length; i++) {
    samples[thread[i]]++;
    if (i === 0 || cpu[i] !== cpu[i - 1]) cpus.add(cpu[i]);
    if (tick[i] < firstTick) firstTick = tick[i];
    if (tick[i] > lastTick) lastTick = tick[i];
  }
  const seen = profile.threads.filter((_, id) => samples[id] > 0);
  const nameOf = (func: number) => profile.functions[func].names[0];
  const bins = Math.floor(samples.reduce((a, b) => Math.max(a, b), 0) / SAMPLES_PER_BIN);
  return {
    processes: new Map(seen.map(({ pid, process }) => [pid, process])),
    threads: new Map(seen.map((one) => [one.tid, { pid: one.pid, name: nameOf(one.function) }])),
    cpus: [...cpus].sort((a, b) => a - b),
    firstTick,
    endTick: lastTick + 1,
    timed: lastTick > firstTick,
    binCount: Math.min(Math.max(bins, MIN_BINS), MAX_BINS),
  };
}

export function peakOf(bins: Float32Array): number {
  return bins.reduce((a, b) => Math.max(a, b), 0);
}

export function binActivity(
  profile: Profile,
  measure: Measure,
  census: Census,
  pid: number | null,
  cpu: number | null,
): Activity {
  const { firstTick, endTick, binCount } = census;
  const byTid = new Map<number, Lane>();
  for (const [tid, thread] of census.threads) {
    if (!census.timed || (pid !== null && thread.pid !== pid)) continue;
    byTid.set(tid, { tid, name: thread.name, total: 0, bins: new Float32Array(binCount) });
  }
  const binsOf = profile.threads.map(({ tid }) => byTid.get(tid)?.bins);
  const binsPerTick = binCount / (endTick - firstTick);
  const { thread, tick, weight } = measure;
  for (let i = 0; i < tick.length; i++) {
    const bins = binsOf[thread[i]];
    if (!bins || (cpu !== null && measure.cpu[i] !== cpu)) continue;
    bins[Math.floor((tick[i] - firstTick) * binsPerTick)] += weight[i];
  }
  for (const lane of byTid.values()) lane.total = lane.bins.reduce((a, b) => a + b, 0);
  const lanes = [...byTid.values()].filter((lane) => lane.total > 0);
  lanes.sort((a, b) => b.total - a.total || a.tid - b.tid);
  return { lanes, lanePeak: lanes.reduce((peak, lane) => Math.max(peak, peakOf(lane.bins)), 0) };
}
