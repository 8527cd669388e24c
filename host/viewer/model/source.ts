// The source that `--source` embeds, and a function's cost by line.

import { RUNNING } from "./profile";
import { NONE, ROOT } from "./tree";
import type { Weights } from "./weights";

const VERSION = 1;
/** As host/profiling/annotate/page_source.cc embeds. */
const CONTEXT_LINES = 2;

/** By the names in Profile.frames.files. */
export type Source = Map<string, SourceFile>;

interface SourceFile {
  lines: Record<number, string | undefined>;
  note: string;
}

export interface Line {
  /** 0 for code that has none. */
  number: number;
  text: string;
  self: number;
  total: number;
}

export interface Listing {
  file: string;
  note: string;
  total: number;
  lines: Line[];
  /** The function is an allocator, whose source the page lacks, and these lines call it. */
  isCallers: boolean;
}

export function decodeSource(json: string): Source {
  const data = JSON.parse(json) as { version: number; files: Record<string, SourceFile> };
  if (data.version !== VERSION) throw new Error(`its source is of version ${data.version}`);
  return new Map(Object.entries(data.files));
}

/** By file and line. A sample counts once, at its innermost call, as in `flamehost annotate`. */
function sampledLines({ profile: { frames }, paths, self, total }: Weights, func: number) {
  // The self cost will not do for totals, since a wait's or an allocator's went to its caller.
  const ofCallees = new Float64Array(paths.size);
  for (let path = ROOT + 1; path < paths.size; path++) ofCallees[paths.parent[path]] += total[path];
  const files = new Map<string, Map<number, Line>>();
  const innermost = new Int32Array(paths.size).fill(NONE);
  const site = innermost.slice();
  let isCallers = false;
  for (let path = ROOT + 1; path < paths.size; path++) {
    const [own, parent] = [paths.func[path] === func, paths.parent[path]];
    const at = paths.frame[path];
    const allocates = frames.waitMechanism[at] === 1 && frames.state[at] === RUNNING;
    site[path] = allocates ? site[parent] : at;
    const frame = (innermost[path] = own ? site[path] : innermost[parent]);
    const weight = total[path] - ofCallees[path];
    if (frame === NONE || (weight <= 0 && self[path] === 0)) continue;
    isCallers ||= frames.function[frame] !== func;
    const file = frames.files[frames.file[frame]];
    const number = frames.line[frame];
    const lines = files.get(file) ?? new Map<number, Line>();
    const line = lines.get(number) ?? { number, text: "", self: 0, total: 0 };
    files.set(file, lines.set(number, line));
    line.total += weight;
    if (own) line.self += self[path];
  }
  return { files, isCallers };
}

/** The hottest file first. */
export function listLines(source: Source, weights: Weights, func: number): Listing[] {
  const { files, isCallers } = sampledLines(weights, func);
  const listings = [...files].map(([file, lines]) => {
    const embedded = source.get(file);
    let total = 0;
    for (const sampled of [...lines.values()]) {
      total += sampled.total;
      if (sampled.number === 0) continue;
      const last = sampled.number + CONTEXT_LINES;
      for (let number = sampled.number - CONTEXT_LINES; number <= last; number++) {
        const text = embedded?.lines[number];
        if (text === undefined) continue;
        lines.set(number, { self: 0, total: 0, ...lines.get(number), number, text });
      }
    }
    const inOrder = [...lines.values()].sort((a, b) => a.number - b.number);
    return { file, note: embedded?.note ?? "", total, lines: inOrder, isCallers };
  });
  return listings.filter(({ file }) => file !== "").sort((a, b) => b.total - a.total);
}
