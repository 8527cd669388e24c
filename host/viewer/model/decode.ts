// Reads what host/profiling/page/page_data.cc writes.

import { decodeTracks, type TracksData } from "../board/model";
import { type LatencyData, withLatency } from "../latency/model/decode";
import { column, deltaColumn, type Encoded } from "./columns";
import type { Measure, Profile, Sums } from "./profile";

const VERSION = 1;

type FunctionColumn = "module" | "kind" | "kernel";

type SumsData = { group: string; slices: Encoded<Sums["slices"]> };
type MeasureData = Encoded<Omit<Measure, "sums">> & { sums?: SumsData };

interface PageData extends Pick<Profile, "title" | "board" | "tickNs" | "states" | "threads"> {
  version: number;
  recordedTicks: number[];
  triggers?: Profile["triggers"];
  modules: string[];
  functions: { names: string[][]; all: number } & Record<FunctionColumn, string>;
  frames: Encoded<Profile["frames"]>;
  stacks: Encoded<Profile["stacks"]>;
  measures: MeasureData[];
  gaps: Encoded<Profile["gaps"]>;
  tracks?: TracksData;
  latency?: LatencyData;
  memory?: Profile["memory"];
}

async function decodeSums({ group, slices }: SumsData): Promise<Sums> {
  return {
    group: new Int32Array(await deltaColumn(group)),
    slices: {
      tick: await deltaColumn(slices.tick),
      ticks: await column(slices.ticks),
      group: new Int32Array(await deltaColumn(slices.group)),
      weight: await column(slices.weight),
    },
  };
}

async function decodeMeasure(measure: MeasureData): Promise<Measure> {
  return {
    ...measure,
    sums: measure.sums && (await decodeSums(measure.sums)),
    tick: await deltaColumn(measure.tick),
    thread: await column(measure.thread),
    cpu: await column(measure.cpu),
    stack: await column(measure.stack),
    weight: await column(measure.weight),
  };
}

export async function decodeProfile(json: string): Promise<Profile> {
  const data = JSON.parse(json) as PageData;
  if (data.version !== VERSION) throw new Error(`its data is of version ${data.version}`);
  const { functions, frames, stacks, gaps } = data;
  const modules = ["", ...data.modules];
  const [module, kind, kernel] = await Promise.all(
    [functions.module, functions.kind, functions.kernel].map(column),
  );
  const profile: Profile = {
    title: data.title,
    board: data.board,
    triggers: data.triggers,
    tickNs: data.tickNs,
    recordedTicks: data.recordedTicks,
    states: data.states,
    functions: functions.names.map((names, id) => ({
      names,
      module: modules[module[id]],
      kind: kind[id],
      kernel: kernel[id] === 1,
    })),
    all: functions.all,
    frames: {
      files: frames.files,
      function: await column(frames.function),
      file: await column(frames.file),
      line: await column(frames.line),
      inlined: await column(frames.inlined),
      state: await column(frames.state),
      waitMechanism: await column(frames.waitMechanism),
    },
    stacks: {
      parent: new Int32Array(await deltaColumn(stacks.parent)),
      frame: await column(stacks.frame),
    },
    threads: data.threads,
    measures: await Promise.all(data.measures.map(decodeMeasure)),
    gaps: {
      from: await deltaColumn(gaps.from),
      to: await deltaColumn(gaps.to),
      cause: await column(gaps.cause),
      count: await column(gaps.count),
      samplesBefore: await deltaColumn(gaps.samplesBefore),
    },
    tracks: data.tracks && (await decodeTracks(data.tracks)),
    memory: data.memory,
  };
  return WITH_LATENCY && data.latency ? withLatency(profile, data.latency) : profile;
}
