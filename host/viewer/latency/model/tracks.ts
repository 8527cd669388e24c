// What each thread did, arranged so that drawing any range of time costs the same.

import { type Measure, type Profile, stateOf } from "../../model/profile";
import { firstWhere, Intervals } from "./intervals";
import { type Latency, StateId, threadName, WakerKind } from "./latency";

/** Spans that nest deeper, as a recursive function's do, are counted but not drawn. */
const MAX_SPAN_ROWS = 6;

export interface Track {
  pid: number;
  tid: number;
  name: string;
  /** By StateId. */
  states: Intervals[];
  /** Where the board summed short waits, so that their order is not known. */
  summed: Intervals;
  /** Its rows of Latency.waits. */
  firstWait: number;
  endWait: number;
  /** The ticks of its samples, in order. Only where its states were not recorded. */
  samples: number[];
  /** Rows of Latency.spans, by depth and then by time. */
  spanRows: number[][];
}

export function hasStates({ measures }: Profile): boolean {
  return measures.some(({ hasRunningTime }) => hasRunningTime);
}

function addStates(profile: Profile, wall: Measure, ofThread: Track[]): void {
  const { thread, stack, tick, weight } = wall;
  for (let row = 0; row < tick.length; row++) {
    const state = stateOf(profile, stack[row]);
    ofThread[thread[row]].states[state].add(tick[row], tick[row] + weight[row]);
  }
}

function addWaits({ waits }: Latency, ofThread: Track[]): void {
  const { thread, start, length, isRough } = waits;
  for (let wait = 0; wait < thread.length; wait++) {
    const track = ofThread[thread[wait]];
    if (track.endWait === 0) track.firstWait = wait;
    track.endWait = wait + 1;
    if (!isRough[wait]) continue;
    // The running time between two sums is a sum too.
    const first = wait > track.firstWait && isRough[wait - 1] ? wait - 1 : wait;
    track.summed.add(start[first], start[wait] + length[wait]);
  }
}

function addSpans({ spans: { thread, startNs, lengthNs } }: Latency, ofThread: Track[]): void {
  for (let span = 0; span < thread.length; span++) {
    const rows = ofThread[thread[span]].spanRows;
    const free = rows.find((row) => {
      const last = row[row.length - 1];
      return startNs[last] + lengthNs[last] <= startNs[span];
    });
    if (free) free.push(span);
    else if (rows.length < MAX_SPAN_ROWS) rows.push([span]);
  }
}

function addSamples({ thread, tick }: Measure, ofThread: Track[]): void {
  for (let row = 0; row < tick.length; row++) ofThread[thread[row]].samples.push(tick[row]);
  for (const { samples } of new Set(ofThread)) samples.sort((a, b) => a - b);
}

/** Each unusual wait's thread, and then the thread that woke it. */
function involvedInUnusual({ unusual, waits }: Latency): number[] {
  return unusual.flatMap(({ wait }) => {
    const kind: WakerKind = waits.wakerKind[wait];
    return [waits.thread[wait], ...(kind === WakerKind.Thread ? [waits.wakerThread[wait]] : [])];
  });
}

/** Those with spans come first, then those with a part in unusual waits, then the busiest. */
export function makeTracks(profile: Profile, latency: Latency, measure: Measure): Track[] {
  const byTid = new Map<number, Track>();
  const ofThread = profile.threads.map(({ pid, tid }, thread) => {
    const track = byTid.get(tid) ?? {
      ...{ pid, tid, name: "", firstWait: 0, endWait: 0, samples: [], spanRows: [] },
      states: profile.states.map(() => new Intervals()),
      summed: new Intervals(),
    };
    track.name = threadName(profile, thread);
    byTid.set(tid, track);
    return track;
  });
  if (measure.hasRunningTime) addStates(profile, measure, ofThread);
  else addSamples(measure, ofThread);
  addWaits(latency, ofThread);
  addSpans(latency, ofThread);

  const involved = involvedInUnusual(latency).map((thread) => ofThread[thread]);
  const marking = [...byTid.values()].filter(({ spanRows }) => spanRows.length > 0);
  const leading = [...marking.sort((a, b) => a.tid - b.tid), ...involved];
  const work = (track: Track) => track.states[StateId.Running].total + track.samples.length;
  // A thread outside the target is known only by name, as a waker or as what ran instead.
  const isRecorded = (track: Track) =>
    track.spanRows.length + work(track) > 0 || track.states.some(({ total }) => total > 0);
  const byWork = [...byTid.values()].sort((a, b) => work(b) - work(a) || a.tid - b.tid);
  return [...new Set([...leading, ...byWork])].filter(isRecorded);
}

/** The place in a row of the first span that ends after a time. */
export function firstSpanAfter({ spans }: Latency, row: number[], ns: number): number {
  return firstWhere(0, row.length, (at) => spans.startNs[row[at]] + spans.lengthNs[row[at]] > ns);
}
