// Reads what host/profiling/page/page_tracks.cc writes.

import { column, deltaColumn, type Encoded } from "../model/columns";
import type { Column } from "../model/profile";

export interface TrackRow {
  label: string;
  kind: string;
  /** Empty for a state or a flag. */
  unit: string;
  perUnit: number;
  decimals: number;
  /** The values at the row's edges. */
  bottom: number;
  top: number;
  /** Shown from the start. */
  unfolded: boolean;
  /** For each cell, its values less `base`. 0 where it has none. */
  base: number;
  least: Column;
  most: Column;
}

export interface BoardTracks {
  /** The ticks of each cell, in order. */
  from: Column;
  to: Column;
  findings: string[];
  rows: TrackRow[];
}

export type TracksData = Encoded<Omit<BoardTracks, "rows">> & { rows: Encoded<TrackRow>[] };

export async function decodeTracks(data: TracksData): Promise<BoardTracks> {
  const decodeRow = async (row: Encoded<TrackRow>) => ({
    ...row,
    least: await column(row.least),
    most: await column(row.most),
  });
  return {
    from: await deltaColumn(data.from),
    to: await deltaColumn(data.to),
    findings: data.findings,
    rows: await Promise.all(data.rows.map(decodeRow)),
  };
}

/** The first of the cells that touch these ticks, and one past the last. */
export function cellsIn({ from, to }: BoardTracks, first: number, last: number): [number, number] {
  return [to.filter((tick) => tick < first).length, from.filter((tick) => tick <= last).length];
}

/** "1,500 MHz", "61.5 to 85.0 °C". Empty if none of the cells has a value. */
export function valueText(row: TrackRow, [first, end]: [number, number]): string {
  let [least, most] = [Infinity, 0];
  for (let cell = first; cell < end; cell++) {
    least = Math.min(least, row.least[cell] || Infinity);
    most = Math.max(most, row.most[cell]);
  }
  if (most === 0) return "";
  if (row.unit === "" && row.kind !== "cooling") return most + row.base > 0 ? "yes" : "no";
  const digits = { minimumFractionDigits: row.decimals, maximumFractionDigits: row.decimals };
  const [low, high] = [least, most].map((value) =>
    ((value + row.base) / row.perUnit).toLocaleString("en", digits),
  );
  const unit = row.unit === "" ? ` of ${row.top}` : row.unit === "%" ? "%" : ` ${row.unit}`;
  return (low === high ? low : `${low} to ${high}`) + unit;
}
