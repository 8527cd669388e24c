// Reads what host/profiling/views/page_data.cc writes.

import type { Column, Measure, Profile } from "./profile";

const VERSION = 1;
const RUNNING = 0;

type Encoded<Table> = { [Key in keyof Table]: Table[Key] extends Column ? string : Table[Key] };

type FunctionColumn = "module" | "kind" | "kernel" | "state" | "waitMechanism";

interface PageData extends Pick<Profile, "title" | "board" | "tickNs" | "states" | "threads"> {
  version: number;
  modules: string[];
  functions: { names: string[][]; all: number } & Record<FunctionColumn, string>;
  frames: Encoded<Profile["frames"]>;
  stacks: Encoded<Profile["stacks"]>;
  measures: Encoded<Measure>[];
  gaps: Encoded<Profile["gaps"]>;
}

async function inflate(base64: string): Promise<Uint8Array> {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  // Not a Blob, whose bytes would travel to another process and back.
  const stream = new Response(bytes).body?.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function column(base64: string): Promise<Column> {
  const bytes = await inflate(base64);
  const width = bytes[0];
  const count = (bytes.length - 1) / width;
  // Whole numbers make faster indices, and most columns are indices.
  const values = width < 4 ? new Int32Array(count) : new Float64Array(count);
  values.set(bytes.subarray(1, 1 + count));
  for (let plane = 1, at = 1 + count, scale = 256; plane < width; plane++, scale *= 256) {
    for (let i = 0; i < count; i++) values[i] += bytes[at++] * scale;
  }
  return values;
}

async function deltaColumn(base64: string): Promise<Float64Array> {
  const deltas = await column(base64);
  const values = new Float64Array(deltas.length);
  for (let i = 0, sum = 0; i < deltas.length; i++) {
    sum += deltas[i] & 1 ? -(deltas[i] + 1) / 2 : deltas[i] / 2;
    values[i] = sum;
  }
  return values;
}

async function decodeMeasure(measure: Encoded<Measure>): Promise<Measure> {
  return {
    ...measure,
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
  const state = await column(functions.state);
  const waitMechanism = await column(functions.waitMechanism);
  return {
    title: data.title,
    board: data.board,
    tickNs: data.tickNs,
    states: data.states,
    functions: functions.names.map((names, id) => ({
      names,
      module: modules[module[id]],
      kind: kind[id],
      kernel: kernel[id] === 1,
      state: state[id] === RUNNING ? undefined : data.states[state[id]],
      waitMechanism: waitMechanism[id] === 1,
    })),
    all: functions.all,
    frames: {
      files: frames.files,
      function: await column(frames.function),
      file: await column(frames.file),
      line: await column(frames.line),
      inlined: await column(frames.inlined),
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
    },
  };
}
