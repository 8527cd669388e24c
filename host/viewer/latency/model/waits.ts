// Finding single waits. A wait is a row of Latency.waits, or NONE.

import type { Profile } from "../../model/profile";
import { NONE } from "../../model/tree";
import { firstWhere } from "./intervals";
import { type Latency, WakerKind } from "./latency";
import type { Track } from "./tracks";

export interface Recording {
  profile: Profile;
  latency: Latency;
  tracks: Track[];
}

export function endOf({ waits }: Latency, wait: number): number {
  return waits.start[wait] + waits.length[wait];
}

function trackOfThread({ profile, tracks }: Recording, thread: number): Track | undefined {
  return tracks.find(({ tid }) => tid === profile.threads[thread].tid);
}

export function trackOfWait(recording: Recording, wait: number): Track | undefined {
  return wait === NONE ? undefined : trackOfThread(recording, recording.latency.waits.thread[wait]);
}

export function trackOfWaker(recording: Recording, wait: number): Track | undefined {
  const { wakerKind, wakerThread } = recording.latency.waits;
  const kind: WakerKind = wakerKind[wait];
  return kind === WakerKind.Thread ? trackOfThread(recording, wakerThread[wait]) : undefined;
}

/** The track's endWait if there is none. */
function firstStartingAt({ waits }: Latency, track: Track, tick: number): number {
  return firstWhere(track.firstWait, track.endWait, (wait) => waits.start[wait] >= tick);
}

/** "tid-tick-N" for the Nth wait that starts in that tick. Unlike a row, it outlives an update. */
export function keyOfWait(recording: Recording, wait: number): string {
  const track = trackOfWait(recording, wait);
  if (!track) return "";
  const start = recording.latency.waits.start[wait];
  return [track.tid, start, wait - firstStartingAt(recording.latency, track, start)].join("-");
}

export function findWait({ latency, tracks }: Recording, key: string): number {
  const [tid, start, nth] = key.split("-").map(Number);
  const track = tracks.find((one) => one.tid === tid);
  if (!track || !(nth >= 0)) return NONE;
  const wait = firstStartingAt(latency, track, start) + nth;
  return wait < track.endWait && latency.waits.start[wait] === start ? wait : NONE;
}

/** The wait at a time, or else the nearest that is within `reach` of it. */
export function waitNear(latency: Latency, track: Track, tick: number, reach = Infinity): number {
  const next = firstStartingAt(latency, track, tick);
  const sinceLast = next > track.firstWait ? tick - endOf(latency, next - 1) : Infinity;
  const untilNext = next < track.endWait ? latency.waits.start[next] - tick : Infinity;
  if (Math.min(sinceLast, untilNext) >= reach) return NONE;
  return sinceLast < untilNext ? next - 1 : next;
}

/** The same thread's previous wait for a step of -1, and its next for 1. */
export function neighbourOf(recording: Recording, wait: number, step: number): number {
  const track = trackOfWait(recording, wait);
  return track && wait + step >= track.firstWait && wait + step < track.endWait
    ? wait + step
    : NONE;
}

/** The wait of the waker that took up most of this one. */
export function wakersWait(recording: Recording, wait: number): number {
  const { latency } = recording;
  const track = trackOfWaker(recording, wait);
  if (!track) return NONE;
  const { start, isRough } = latency.waits;
  let [best, most] = [NONE, 0];
  const first = Math.max(firstStartingAt(latency, track, start[wait]) - 1, track.firstWait);
  for (let other = first; other < track.endWait && start[other] < endOf(latency, wait); other++) {
    const end = Math.min(endOf(latency, other), endOf(latency, wait));
    const overlap = end - Math.max(start[other], start[wait]);
    if (overlap > most && !isRough[other]) [best, most] = [other, overlap];
  }
  return best;
}
