// Who ran when: what the filters offer and the timeline shows.

import { type Gap, joinGaps } from "./gaps";
import { type Measure, NOT_SUMMED, type Profile, RUNNING, stateOf, ticksOf } from "./profile";
import { visitSlices } from "./sums";

const MIN_BINS = 20;
const MAX_BINS = 300;
/** With fewer, a steady thread would seem to flicker. */
const SAMPLES_PER_BIN = 12;
/** Gaps nearer to each other than this share of the timeline cannot be told apart on it. */
const GAP_RESOLUTION = 1 / 200;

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
  gaps: Gap[];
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

/** Each thread's count of samples, and the ticks of its first and last. */
function spansOf(profile: Profile, measure: Measure) {
  const [{ threads }, { thread, tick }] = [profile, measure];
  const spans = threads.map((one) => ({ ...one, samples: 0, first: Infinity, last: -Infinity }));
  for (let i = 0; i < tick.length; i++) {
    const span = spans[thread[i]];
    span.samples++;
    if (tick[i] < span.first) span.first = tick[i];
    const last = tick[i] + Math.floor(ticksOf(profile, measure, i));
    if (last > span.last) span.last = last;
  }
  return spans.filter(({ samples }) => samples > 0);
}

function cpusOf({ cpu }: Measure): number[] {
  const seen: boolean[] = [];
  for (let i = 0; i < cpu.length; i++) seen[cpu[i]] = true;
  return Object.keys(seen).map(Number);
}

export function takeCensus(profile: Profile, measure: Measure): Census {
  const spans = spansOf(profile, measure);
  // A gap before the first sample or after the last is on the timeline too.
  let firstTick = profile.gaps.from[0] ?? spans[0]?.first ?? 0;
  let lastTick = 0;
  for (const tick of profile.gaps.to) lastTick = Math.max(lastTick, tick);
  for (const tick of [...profile.recordedTicks, ...(profile.triggers ?? []).map((t) => t.tick)]) {
    firstTick = Math.min(firstTick, tick);
    lastTick = Math.max(lastTick, tick);
  }
  if (WITH_LATENCY && profile.latency) {
    firstTick = Math.min(firstTick, profile.latency.firstTick);
    lastTick = Math.max(lastTick, profile.latency.lastTick);
  }
  if (WITH_MEMORY && profile.memory?.ticks.length) {
    const { ticks } = profile.memory;
    firstTick = Math.min(firstTick, ticks[0]);
    lastTick = Math.max(lastTick, ticks[ticks.length - 1]);
  }
  if (profile.tracks) {
    const { from, to } = profile.tracks;
    firstTick = Math.min(firstTick, from[0]);
    lastTick = Math.max(lastTick, to[to.length - 1]);
  }
  if (measure.sums?.slices.tick.length) {
    const { tick, ticks } = measure.sums.slices;
    firstTick = Math.min(firstTick, tick[0]);
    lastTick = Math.max(lastTick, tick[tick.length - 1] + ticks[tick.length - 1] - 1);
  }
  let samplesPerTick = 0;
  for (const { samples, first, last } of spans) {
    firstTick = Math.min(firstTick, first);
    lastTick = Math.max(lastTick, last);
    if (samples < SAMPLES_PER_BIN) continue;
    samplesPerTick = Math.max(samplesPerTick, samples / (last - first + 1));
  }
  const nameOf = (func: number) => profile.functions[func].names[0];
  const bins = Math.floor((samplesPerTick * (lastTick - firstTick)) / SAMPLES_PER_BIN);
  const isDense = measure.hasDuration || measure.sums;
  // The memory panel has something to show even of a process that has no samples here.
  const followed = (WITH_MEMORY && profile.memory?.processes.filter(({ pid }) => pid > 0)) || [];
  return {
    processes: new Map([...followed, ...spans].map(({ pid, process }) => [pid, process])),
    threads: new Map(spans.map((one) => [one.tid, { pid: one.pid, name: nameOf(one.function) }])),
    cpus: cpusOf(measure),
    firstTick,
    endTick: lastTick + 1,
    timed: lastTick > firstTick,
    binCount: isDense ? MAX_BINS : Math.min(Math.max(bins, MIN_BINS), MAX_BINS),
    gaps: joinGaps(profile, (lastTick - firstTick) * GAP_RESOLUTION),
  };
}

export function peakOf(bins: Float32Array): number {
  return bins.reduce((a, b) => Math.max(a, b), 0);
}

/** Adds a weight evenly between two places, which are in bins and may be the same. */
export function spread(
  bins: Float32Array | Float64Array,
  from: number,
  to: number,
  weight: number,
): void {
  if (from >= bins.length || to < 0) return;
  if (from === to) bins[Math.floor(from)] += weight;
  else {
    for (let bin = Math.max(Math.floor(from), 0); bin < Math.min(to, bins.length); bin++) {
      bins[bin] += (weight * (Math.min(to, bin + 1) - Math.max(from, bin))) / (to - from);
    }
  }
}

/** When each thread was active, and how much. A single sample lasts no ticks. */
export function visitActivity(
  profile: Profile,
  measure: Measure,
  cpu: number | null,
  visit: (thread: number, tick: number, ticks: number, weight: number) => void,
): void {
  const { thread, tick, weight, sums } = measure;
  for (let i = 0; i < tick.length; i++) {
    if (sums && sums.group[i] !== NOT_SUMMED) continue;
    if (cpu !== null && measure.cpu[i] !== cpu) continue;
    // All of wall time would fill every lane.
    if (measure.hasRunningTime && stateOf(profile, measure.stack[i]) !== RUNNING) continue;
    visit(thread[i], tick[i], ticksOf(profile, measure, i), weight[i]);
  }
  if (sums) visitSlices(measure, sums, cpu, visit);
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
  visitActivity(profile, measure, cpu, (thread, tick, ticks, weight) => {
    const bins = binsOf[thread];
    const from = (tick - firstTick) * binsPerTick;
    if (bins) spread(bins, from, from + ticks * binsPerTick, weight);
  });
  for (const lane of byTid.values()) lane.total = lane.bins.reduce((a, b) => a + b, 0);
  const lanes = [...byTid.values()].filter((lane) => lane.total > 0 || measure.hasRunningTime);
  lanes.sort((a, b) => b.total - a.total || a.tid - b.tid);
  return { lanes, lanePeak: lanes.reduce((peak, lane) => Math.max(peak, peakOf(lane.bins)), 0) };
}
