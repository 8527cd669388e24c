import { NS_PER_TICK, StateId, TICKS_PER_SECOND } from "../model/latency";
import type { ChosenSpans } from "../model/spans";
import type { Recording } from "../model/waits";

export function stateName({ profile, latency }: Recording, state: StateId): string {
  const isInDoubt = state === StateId.Sleeping && !latency.hasWakeups;
  return isInDoubt ? "sleeping or runnable" : profile.states[state].name;
}

/** To three digits, in the unit that suits it. */
export function lengthText(ns: number): string {
  const rounded = Number(ns.toPrecision(3));
  const power = [1e3, 1e6, 1e9].filter((least) => rounded >= least).length;
  return `${Number((rounded / 1000 ** power).toPrecision(3))} ${["ns", "µs", "ms", "s"][power]}`;
}

export function ticksText(ticks: number): string {
  return ticks < 1 ? "under 1 µs" : lengthText(ticks * NS_PER_TICK);
}

export function momentText(tick: number): string {
  return `${(tick / TICKS_PER_SECOND).toFixed(6)} s`;
}

export function countText(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function lengthsText({ leastNs, belowNs }: ChosenSpans): string {
  const least = lengthText(leastNs);
  if (belowNs === Infinity) return leastNs > 0 ? ` of ${least} or more` : "";
  return ` ${leastNs > 0 ? `of ${least} to` : "under"} ${lengthText(belowNs)}`;
}

export function chosenText(chosen: ChosenSpans): string {
  const { name, count, placed } = chosen;
  const some = placed < count ? `${placed.toLocaleString("en")} of the ` : "";
  return `${some}${name} spans${lengthsText(chosen)}`;
}
