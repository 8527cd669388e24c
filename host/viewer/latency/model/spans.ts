// The lengths of one name's spans, and the time inside those that the user has chosen.

import type { Profile } from "../../model/profile";
import type { Filter } from "../../model/weights";
import { firstWhere, Intervals } from "./intervals";
import { type Latency, NS_PER_TICK } from "./latency";

const BIN_COUNT = 40;
/** Of the last edge to the first. With less, edges of three digits would coincide. */
const MIN_RATIO = 2;

export interface ChosenSpans {
  name: string;
  leastNs: number;
  belowNs: number;
  count: number;
  /** How many of them have a known time, and so are in the graph. */
  placed: number;
  has(span: number): boolean;
  /** By index into Profile.threads. */
  ofThread: (Intervals | undefined)[];
}

export interface Histogram {
  /** In nanoseconds, evenly spaced on a logarithmic scale. One more than there are counts. */
  edges: number[];
  counts: number[];
}

/** -1 for a name that the profile lacks. */
export function findSpanName({ spanNames }: Latency, wanted: string): number {
  return spanNames.findIndex(({ name }) => wanted === "" || name === wanted);
}

export function narrowToSpans(
  filter: Filter,
  { latency, threads }: Profile,
  wanted: string,
  least: string,
  below: string,
): Filter {
  if (!latency || (least === "" && below === "")) return filter;
  const { name, thread, startNs, lengthNs } = latency.spans;
  const id = findSpanName(latency, wanted);
  const [leastNs, belowNs] = [Number(least) || 0, Number(below) || Infinity];
  const has = (span: number) =>
    name[span] === id && lengthNs[span] >= leastNs && lengthNs[span] < belowNs;
  // A thread that is renamed has several entries, and a span may last from one into the next.
  const byTid = new Map(threads.map(({ tid }) => [tid, new Intervals()]));
  const ofThread = threads.map(({ tid }) => byTid.get(tid));
  let [count, placed] = [0, 0];
  for (let span = 0; span < name.length; span++) {
    if (!has(span)) continue;
    const start = startNs[span];
    ofThread[thread[span]]?.add(start / NS_PER_TICK, (start + lengthNs[span]) / NS_PER_TICK);
    count += latency.spans.count[span];
    placed++;
  }
  const shown = latency.spanNames[id]?.name ?? wanted;
  return { ...filter, spans: { name: shown, leastNs, belowNs, count, placed, has, ofThread } };
}

export function binOf({ edges }: Histogram, ns: number): number {
  return firstWhere(1, edges.length - 1, (edge) => edges[edge] > ns) - 1;
}

export function binLengths({ spans }: Latency, id: number): Histogram {
  const { name, lengthNs, count } = spans;
  let [shortest, longest] = [Infinity, 1];
  for (let span = 0; span < name.length; span++) {
    if (name[span] !== id) continue;
    shortest = Math.min(shortest, lengthNs[span]);
    longest = Math.max(longest, lengthNs[span]);
  }
  shortest = Math.min(Math.max(shortest, 1), longest);
  // A little room at each end, so that rounding an edge leaves no span outside.
  const ratio = Math.max((1.05 * longest) / shortest, MIN_RATIO);
  const first = Math.sqrt((shortest * longest) / ratio);
  const edges = Array.from({ length: BIN_COUNT + 1 }, (_, edge) =>
    Number((first * ratio ** (edge / BIN_COUNT)).toPrecision(3)),
  );
  const histogram = { edges, counts: new Array<number>(BIN_COUNT).fill(0) };
  for (let span = 0; span < name.length; span++) {
    if (name[span] === id) histogram.counts[binOf(histogram, lengthNs[span])] += count[span];
  }
  return histogram;
}
