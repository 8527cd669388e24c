// The page's copy of host/profiling/model/latency.h. Here a tick is always a microsecond.

import type { Column, Profile } from "../../model/profile";

export const NS_PER_TICK = 1000;
export const TICKS_PER_SECOND = 1e6;

/** As ThreadState in host/profiling/model/thread_state.h. */
export enum StateId {
  Running,
  Sleeping,
  Preempted,
  Unknown,
  Runnable,
}

/** One more than Waker::Kind. */
export enum WakerKind {
  None,
  Thread,
  Interrupt,
  Timer,
}

/** By tid, and then by time. */
export interface Waits {
  thread: Column;
  start: Column;
  length: Column;
  state: Column;
  cpu: Column;
  stack: Column;
  /** Above 1, the board summed this many short waits. */
  count: Column;
  /** It is a sum, if only of one wait, and so has no exact start. */
  isRough: Column;
  hasBorrowedStack: Column;
  isPartial: Column;
  wakerKind: Column;
  wakerThread: Column;
  wakerStack: Column;
  /** Where each wait's rows of `earlierWakers` and of `ranInstead` end. */
  earlierWakersEnd: Column;
  ranInsteadEnd: Column;
}

/** By start, and the outer before the inner. */
export interface Spans {
  thread: Column;
  startNs: Column;
  lengthNs: Column;
  /** Index into Latency.spanNames. */
  name: Column;
  /** Above 1, it stands for this many of nearly its length, whose times are not known. */
  count: Column;
}

export interface SpanName {
  name: string;
  count: number;
  medianNs: number;
  p99Ns: number;
  maxNs: number;
}

export interface Latency {
  firstTick: number;
  lastTick: number;
  /** The name of the measure among whose samples wall time is shared. */
  sampledMeasure: string;
  hasWakeups: boolean;
  waits: Waits;
  /** What woke a waker that is outside the target, then what woke that. */
  earlierWakers: { kind: Column; thread: Column };
  /** `thread` is one more than an index into Profile.threads, or 0 for the idle CPU. */
  ranInstead: { thread: Column; length: Column };
  /** The worst wait of each cause, as `flamehost latency` ranks, explains and counts them. */
  unusual: { wait: number; sentence: string; times: number }[];
  spans: Spans;
  spanNames: SpanName[];
}

export function threadName({ functions, threads }: Profile, thread: number): string {
  return functions[threads[thread].function].names[0];
}
