// The times whose samples are missing, joined into as many ranges as a timeline can show.

import type { GapCause, Profile } from "./profile";

/** Ranges nearer to each other than this share of the timeline cannot be told apart on it. */
const RESOLUTION = 1 / 200;

export interface Gap {
  fromTick: number;
  /** Inclusive. */
  toTick: number;
  cause: GapCause;
  /** Those that were counted. */
  missing: number;
  hasUncounted: boolean;
  /** Samples of any thread and event that lie within it. */
  kept: number;
}

/** Counts the samples strictly between two ticks, since a gap's own may be shared with one. */
function sampleCounter({ measures }: Profile): (from: number, to: number) => number {
  const columns = measures.filter(({ hasDuration }) => !hasDuration).map(({ tick }) => tick);
  const ticks = new Float64Array(columns.reduce((sum, { length }) => sum + length, 0));
  let filled = 0;
  for (const column of columns) {
    ticks.set(column, filled);
    filled += column.length;
  }
  ticks.sort();
  const before = (tick: number) => {
    let low = 0;
    for (let high = ticks.length; low < high; ) {
      const middle = (low + high) >> 1;
      if (ticks[middle] < tick) low = middle + 1;
      else high = middle;
    }
    return low;
  };
  return (from, to) => Math.max(0, before(to) - before(from + 1));
}

/** In order of time. `ticks` is the timeline's length. */
export function joinGaps(profile: Profile, ticks: number): Gap[] {
  const { from, to, cause, count } = profile.gaps;
  if (from.length === 0) return [];
  const keptBetween = sampleCounter(profile);
  const near = ticks * RESOLUTION;
  const join = (gaps: Gap[], mayJoin: (first: Gap, second: Gap, kept: number) => boolean) => {
    const joined: Gap[] = [];
    const lastOfCause: Gap[] = [];
    for (const gap of gaps) {
      const last = lastOfCause[gap.cause];
      if (last && gap.fromTick - last.toTick <= near) {
        const toTick = Math.max(last.toTick, gap.toTick);
        const kept = keptBetween(last.fromTick, toTick);
        if (mayJoin(last, gap, kept)) {
          Object.assign(last, { toTick, kept, missing: last.missing + gap.missing });
          last.hasUncounted ||= gap.hasUncounted;
          continue;
        }
      }
      joined.push((lastOfCause[gap.cause] = gap));
    }
    return joined;
  };
  const reported = Array.from(from, (fromTick, i) => ({
    fromTick,
    toTick: to[i],
    cause: cause[i],
    missing: count[i],
    hasUncounted: count[i] === 0,
    kept: keptBetween(fromTick, to[i]),
  }));
  // An outage is reported in pieces, and must not then vanish among the thinned times beside it.
  const outages = join(reported, (_first, _second, kept) => kept === 0);
  const standsAlone = (gap: Gap) => gap.kept === 0 && gap.toTick - gap.fromTick > 4 * near;
  return join(outages, (first, second) => !standsAlone(first) && !standsAlone(second));
}
