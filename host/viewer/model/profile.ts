// The page's copy of host/profiling/model/profile.h. Tables that grow are columns.

import type { BoardTracks } from "../board/model";
import type { Latency } from "../latency/model/latency";
import type { Memory } from "../memory/model";
import type { Diff } from "./diff";

export type Column = Int32Array | Float64Array;

/** As FunctionKind in host/profiling/model/profile.h. */
export enum Kind {
  Code,
  Unnamed,
  Truncated,
  Thread,
  All,
  Process,
}

/** As MissingSamples::Cause in host/profiling/model/profile.h. */
export enum GapCause {
  Link,
  Damage,
  NotRecorded,
}

/** A row of kThreadStates in host/profiling/model/thread_state.h. */
export interface ThreadState {
  name: string;
  /** A key of the palette's ramps, or empty for grey. */
  ramp: string;
}

/** The first of Profile.states. */
export const RUNNING = 0;

/** What a box stands for, in any thread state. Ids are in order of name. */
export interface Func {
  /** The name, then ever shorter ways to write it. */
  names: string[];
  module: string;
  kind: Kind;
  kernel: boolean;
}

/** Functions at one address each. */
export interface Frames {
  files: string[];
  function: Column;
  file: Column;
  line: Column;
  inlined: Column;
  /** An index into Profile.states. Every frame of a stack has the same. */
  state: Column;
  /** 1 if it is how a thread waits or allocates, not where. Its self cost goes to its caller. */
  waitMechanism: Column;
}

export interface Thread {
  pid: number;
  tid: number;
  /** The Func that stands for its name. */
  function: number;
  /** The Funcs that its stacks start from: its process or Profile.all, and its like threads. */
  boxes: [number, number];
  process: string;
}

/** As SummedRows in host/profiling/page/summed_rows.h. */
export interface Sums {
  /** Of each row, or NOT_SUMMED. The tick of a sum says only when its group may begin. */
  group: Column;
  /** When each group had its weight, in order of time. */
  slices: { tick: Column; ticks: Column; group: Column; weight: Column };
}

export const NOT_SUMMED = 0;

/** As OverviewWords::Item in host/profiling/views/overview_report.h. */
export interface OverviewItem {
  name: string;
  share: string;
  /** Its line, and what it mostly calls. */
  detail: string;
  /** Absent if it stands for no one Func. */
  function?: number;
}

export interface Overview {
  processes: OverviewItem[];
  own: OverviewItem[];
  ownNote: string;
  isOwnGuessed: boolean;
  path: OverviewItem[];
  pathShare: string;
}

export interface Measure {
  name: string;
  unit: { name: string; singular: string; isMicroseconds: boolean };
  /** Each row lasts its weight, in microseconds, from its tick. */
  hasDuration: boolean;
  /** Its rows are not only waits. */
  hasRunningTime: boolean;
  /** Indices into Profile.states. */
  legendStates: number[];
  summary: string;
  /** In place of the graph, if it has no rows. */
  emptyText: string;
  caveats: string[];
  /** Those that matter less, and their number in words. Absent if there are none. */
  moreCaveats?: { count: string; texts: string[] };
  overview?: Overview;
  /** The weight that counts as one sample in judging noise. */
  sampleWeight: number;
  /** Absent if every sample has a row of its own. */
  sums?: Sums;
  /** Time since the recording began, in units of Profile.tickNs. */
  tick: Column;
  thread: Column;
  cpu: Column;
  stack: Column;
  weight: Column;
}

export interface Trigger {
  tick: number;
  condition: string;
  text: string;
  /** What took over the CPU as it fired, and between which seconds. */
  spike?: { text: string; from: string; to: string };
}

export interface Profile {
  title: string;
  board: string;
  /** By tick. Absent unless one fired. */
  triggers?: Trigger[];
  tickNs: number;
  /** The first and the last, whether or not anything ran then. Empty if they are not known. */
  recordedTicks: number[];
  states: ThreadState[];
  functions: Func[];
  /** The Func at the root of every graph. */
  all: number;
  frames: Frames;
  /** A prefix tree. Stack 0 is empty and has no frame. */
  stacks: { parent: Column; frame: Column };
  threads: Thread[];
  measures: Measure[];
  /**
   * The first and last ticks of missing samples, by the first. A count of 0 is not known. Each has
   * two of `samplesBefore`: those up to and in its first tick, and those before its last.
   */
  gaps: { from: Column; to: Column; cause: Column; count: Column; samplesBefore: Column };
  /** Absent unless the board's state was recorded. */
  tracks?: BoardTracks;
  /** Absent without waits or spans. */
  latency?: Latency;
  /** Absent unless frees were recorded. */
  memory?: Memory;
  /** Absent unless it is two profiles that are compared. */
  diff?: Diff;
}

/** "file:line", as much of it as is known. */
export function sourceOf({ frames }: Profile, frame: number): string {
  const file = frames.files[frames.file[frame]];
  return file && frames.line[frame] ? `${file}:${frames.line[frame]}` : file;
}

export function stateOf({ frames, stacks }: Profile, stack: number): number {
  return stack === 0 ? RUNNING : frames.state[stacks.frame[stack]];
}

/** Not a process, a thread or the whole profile. */
export function isFunction({ kind }: Func): boolean {
  return kind !== Kind.All && kind !== Kind.Thread && kind !== Kind.Process;
}

export function ticksOf({ tickNs }: Profile, measure: Measure, row: number): number {
  return measure.hasDuration ? (measure.weight[row] * 1000) / tickNs : 0;
}

export function moduleName({ module }: Func): string {
  return module.slice(module.lastIndexOf("/") + 1);
}
