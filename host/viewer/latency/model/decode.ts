// Reads what host/profiling/page/page_latency.cc writes.

import { column, deltaColumn, type Encoded } from "../../model/columns";
import type { Column, Profile } from "../../model/profile";
import type { Latency } from "./latency";

type Tables = "waits" | "earlierWakers" | "ranInstead" | "spans";

export type LatencyData = Omit<Latency, Tables> & { [Table in Tables]: Encoded<Latency[Table]> };

async function decodeTable<Table>(table: Encoded<Table>, ...deltas: string[]): Promise<Table> {
  const columns = Object.entries(table as Record<string, string>).map(async ([key, text]) => [
    key,
    await (deltas.includes(key) ? deltaColumn : column)(text),
  ]);
  return Object.fromEntries(await Promise.all(columns)) as Table;
}

/** Each start was written as the distance from the previous row's end, not from its start. */
function addLengths(starts: Column, lengths: Column): void {
  for (let row = 1, sum = 0; row < starts.length; row++) starts[row] += sum += lengths[row - 1];
}

export async function withLatency(profile: Profile, data: LatencyData): Promise<Profile> {
  for (const { hasDuration, tick, weight } of profile.measures) {
    if (hasDuration) addLengths(tick, weight);
  }
  const latency: Latency = {
    ...data,
    waits: await decodeTable(data.waits, "start", "earlierWakersEnd", "ranInsteadEnd"),
    earlierWakers: await decodeTable(data.earlierWakers),
    ranInstead: await decodeTable(data.ranInstead),
    spans: await decodeTable(data.spans, "startNs"),
  };
  addLengths(latency.waits.start, latency.waits.length);
  return { ...profile, latency };
}
