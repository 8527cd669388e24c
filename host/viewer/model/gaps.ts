// The times whose samples are missing, joined into as many ranges as a timeline can show.

import type { GapCause, Profile } from "./profile";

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

/** Counts the samples strictly between one gap's first tick and the same or another's last. */
function sampleCounter({ gaps }: Profile): (from: number, to: number) => number {
  const [upTo, before] = [gaps.from, gaps.to].map(
    (ticks, end) =>
      new Map(Array.from(ticks, (tick, i) => [tick, gaps.samplesBefore[2 * i + end]])),
  );
  return (from, to) => Math.max(0, (before.get(to) ?? 0) - (upTo.get(from) ?? 0));
}

/** In order of time. Ranges within `near` ticks of each other could not be told apart. */
export function joinGaps(profile: Profile, near: number): Gap[] {
  const { from, to, cause, count } = profile.gaps;
  if (from.length === 0) return [];
  const keptBetween = sampleCounter(profile);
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
