// What host/profiling/page/page_memory.cc writes, and the part of it that the page shows. Every
// judgement was made there.

import type { Profile } from "../model/profile";
import type { Scene } from "../scene";
import type { Palette } from "../view/palette";

/** The palette has as many colours. */
const MAX_BANDS = 6;
const MAX_GROWING_BANDS = 4;
const MAX_NAME_LENGTH = 40;

/** Bytes at each of Memory.ticks. It is empty where they are not known. */
export type Series = number[];

export interface Owned {
  pid: number;
  process: string;
}

export interface Site extends Owned {
  name: string;
  /** Profile.all if no box stands for it. */
  func: number;
  file: string;
  line: number;
  grows: boolean;
  /** For the table, and in full. */
  trend: string;
  detail: string;
  liveBytes: number;
  peakBytes: number;
  live: Series;
}

export interface Mapping extends Owned {
  name: string;
  start: string;
  length: number;
  grownBytes: number;
  usedBytes: number;
}

export interface Memory {
  ticks: number[];
  verdict: string[];
  /** The pid 0 stands for all that are too many to list. */
  processes: (Owned & { heap: Series; rss: Series })[];
  /** Those that grow come first, the fastest leading. */
  sites: Site[];
  unlistedSites: number;
  mappings: Mapping[];
}

/** The memory of one process, or of all. */
export interface Shown extends Omit<Memory, "processes"> {
  processCount: number;
  heap: Series;
  rss: Series;
  /** The sites that the chart tells apart, from the bottom up. */
  bands: Site[];
}

export function showsMemory({ profile, state }: Scene): boolean {
  return !!profile.memory && state.memory !== "hidden";
}

function sumOf(all: Series[]): Series {
  const sum: Series = [];
  for (const series of all) series.forEach((bytes, i) => (sum[i] = (sum[i] ?? 0) + bytes));
  return sum;
}

/** Those that grow lie on the axis, where a slope is easiest to see, and passing ones on top. */
function bandsOf(sites: Site[]): Site[] {
  const drawable = sites.filter(({ live }) => live.length > 0);
  const growing = drawable.filter(({ grows }) => grows).slice(0, MAX_GROWING_BANDS);
  const others = drawable
    .filter(({ grows }) => !grows)
    .sort((a, b) => b.peakBytes - a.peakBytes)
    .slice(0, MAX_BANDS - growing.length)
    .sort((a, b) => b.liveBytes - a.liveBytes);
  return [...growing, ...others];
}

export function colourOf(site: Site, { bands }: Shown, palette: Palette): string {
  const place = bands.filter(({ grows }) => grows === site.grows).indexOf(site);
  return (site.grows ? palette.growingSites : palette.steadySites)[place] ?? palette.otherSites;
}

export function narrowMemory(memory: Memory, pid: number | null): Shown {
  const passes = (each: { pid: number }) => pid === null || each.pid === pid;
  const processes = memory.processes.filter(passes);
  const sites = memory.sites.filter(passes);
  return {
    ...memory,
    sites,
    mappings: memory.mappings.filter(passes),
    processCount: processes.length,
    heap: sumOf(processes.map(({ heap }) => heap)),
    rss: sumOf(processes.map(({ rss }) => rss)),
    bands: bandsOf(sites),
  };
}

export function shortName({ all, functions }: Profile, { func, name }: Site): string {
  const names = func === all ? [name] : functions[func].names;
  return names.find(({ length }) => length <= MAX_NAME_LENGTH) ?? names[names.length - 1];
}

/** As size_text in host/support/units.h. */
export function sizeText(bytes: number): string {
  const power = [1, 2, 3].filter((each) => bytes >= 1024 ** each).length;
  const amount = bytes / 1024 ** power;
  const digits = Number(amount < 999 ? amount.toPrecision(3) : amount.toFixed(0));
  return `${digits} ${["B", "KiB", "MiB", "GiB"][power]}`;
}
