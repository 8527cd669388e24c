import type { Profile } from "../model/profile";
import { rememberLast, type Scene } from "../scene";
import type { State } from "../state";
import { type Latency, TICKS_PER_SECOND } from "./model/latency";
import { binLengths, findSpanName, type Histogram } from "./model/spans";
import { makeTracks, type Track } from "./model/tracks";
import { findWait, type Recording } from "./model/waits";

export const MIN_WINDOW_TICKS = 10;
export const STATE_HEIGHT = 18;
export const SPAN_HEIGHT = 15;

/** A range of ticks. */
export interface Window {
  left: number;
  right: number;
}

export interface Lane {
  track: Track;
  top: number;
  bottom: number;
}

/** All that follows from a state for waits and spans. */
export interface LatencyScene extends Recording {
  page: Scene;
  lanes: Lane[];
  whole: Window;
  window: Window;
  /** The selected one, or NONE. */
  wait: number;
  /** The one in the histogram, as an index into Latency.spanNames, or -1. */
  spanName: number;
  histogram: Histogram;
}

function stackLanes(tracks: Track[], pid: number | null): Lane[] {
  let bottom = 0;
  return tracks
    .filter((track) => pid === null || track.pid === pid)
    .map((track) => {
      const top = bottom;
      bottom += STATE_HEIGHT + track.spanRows.length * SPAN_HEIGHT;
      return { track, top, bottom };
    });
}

/** The nearest window that lies within the whole and is not too narrow. */
export function fitWindow({ left, right }: Window, whole: Window): Window {
  const width = Math.min(Math.max(right - left, MIN_WINDOW_TICKS), whole.right - whole.left);
  const start = Math.min(Math.max((left + right - width) / 2, whole.left), whole.right - width);
  return { left: start, right: start + width };
}

/** The whole recording is the default, so that it goes on growing on a live page. */
export function windowState({ whole, page }: LatencyScene, wanted: Window): Partial<State> {
  const { left, right } = fitWindow(wanted, whole);
  const isWhole = right - left >= whole.right - whole.left;
  if (isWhole && page.state.from === "" && page.state.to === "") return { left: "", right: "" };
  const seconds = (tick: number) => String(Number((tick / TICKS_PER_SECOND).toFixed(8)));
  return { left: seconds(left), right: seconds(right) };
}

function windowOf({ state, filter }: Scene, whole: Window): Window {
  const [left, right] = [state.left, state.right].map((s) => parseFloat(s) * TICKS_PER_SECOND);
  if (Number.isFinite(left + right)) return fitWindow({ left, right }, whole);
  const within = (tick: number) => Math.min(Math.max(tick, whole.left), whole.right);
  return fitWindow({ left: within(filter.fromTick), right: within(filter.toTick) }, whole);
}

export function latencySceneMaker(): (page: Scene, latency: Latency) => LatencyScene {
  const tracksOf = rememberLast(makeTracks);
  const lanesOf = rememberLast(stackLanes);
  const histogramOf = rememberLast(binLengths);
  const wallOf = ({ measures }: Profile) => measures.find(({ hasRunningTime }) => hasRunningTime);
  return rememberLast((page, latency) => {
    const { profile, state, census } = page;
    const tracks = tracksOf(profile, latency, wallOf(profile) ?? page.measure);
    const whole = { left: census.firstTick, right: census.endTick };
    const spanName = findSpanName(latency, state.span);
    return {
      ...{ page, profile, latency, tracks, whole, spanName },
      lanes: lanesOf(tracks, page.filter.pid),
      window: windowOf(page, whole),
      wait: findWait({ profile, latency, tracks }, state.wait),
      histogram: histogramOf(latency, spanName),
    };
  });
}
