// A lane for each thread: its states or else its samples, and below them its spans.

import { byId, element } from "../../common/dom";
import { NONE } from "../../model/tree";
import { rememberLast } from "../../scene";
import { blankCanvas, FONT_FAMILY, scrollIntoSight } from "../../view/canvas";
import { currentPalette } from "../../view/palette";
import { LABEL_WIDTH, threadChoice } from "../../view/timeline";
import { NS_PER_TICK, StateId } from "../model/latency";
import type { ChosenSpans } from "../model/spans";
import { firstSpanAfter, hasStates, type Track } from "../model/tracks";
import { endOf, trackOfWait, trackOfWaker, waitNear } from "../model/waits";
import {
  type Lane,
  type LatencyScene,
  MIN_WINDOW_TICKS,
  SPAN_HEIGHT,
  STATE_HEIGHT,
} from "../scene";
import { drawAxis, Scale } from "./axis";
import {
  BAR_HEIGHT,
  LanePainter,
  paintSummed,
  paintUnusual,
  shownStates,
  stateColour,
} from "./lane_painter";
import { stateName } from "./words";

/** How near the pointer must be to something narrow, in pixels. */
const REACH = 4;
const SWATCH = 12;

/** What lies under the pointer. `wait` and `span` may be NONE. */
export interface Hit {
  track: Track;
  isName: boolean;
  wait: number;
  span: number;
}

export function laneOf({ lanes }: LatencyScene, track: Track | undefined): Lane | undefined {
  return lanes.find((lane) => lane.track === track);
}

export function revealTrack(scene: LatencyScene, track: Track | undefined): void {
  const lane = laneOf(scene, track);
  if (lane) scrollIntoSight(byId("track-scroller"), lane.top, lane.bottom);
}

/** A marked wait is found even where it is thinner than a pixel. */
function waitAt(scene: LatencyScene, track: Track, scale: Scale, x: number): number {
  const { latency } = scene;
  const { start, length } = latency.waits;
  const [tick, reach] = [scale.tick(x), REACH * scale.ticksPerPixel];
  const marked = latency.unusual.find(({ wait }) => {
    const isOwn = wait >= track.firstWait && wait < track.endWait;
    return isOwn && length[wait] < 2 * reach && Math.abs(start[wait] - tick) <= reach;
  });
  return marked?.wait ?? waitNear(latency, track, tick, reach);
}

function spanAt({ latency }: LatencyScene, row: number[], scale: Scale, x: number): number {
  const span = row[firstSpanAfter(latency, row, scale.tick(x) * NS_PER_TICK)];
  return latency.spans.startNs[span] <= scale.tick(x + 1) * NS_PER_TICK ? span : NONE;
}

export function hitAt(scene: LatencyScene, { clientX, clientY }: MouseEvent): Hit | undefined {
  const scroller = byId("track-scroller");
  const { left, top } = scroller.getBoundingClientRect();
  const [x, y] = [clientX - left, clientY - top + scroller.scrollTop];
  const lane = scene.lanes.find(({ bottom }) => y < bottom);
  if (!lane || clientY < top) return undefined;
  const hit = { track: lane.track, isName: x < LABEL_WIDTH, wait: NONE, span: NONE };
  if (hit.isName) return hit;
  const scale = new Scale(scene.window);
  const row = lane.track.spanRows[Math.floor((y - lane.top - STATE_HEIGHT) / SPAN_HEIGHT)];
  if (row) return { ...hit, span: spanAt(scene, row, scale, x) };
  return { ...hit, wait: waitAt(scene, lane.track, scale, x) };
}

const chosenRowsOf = /* @__PURE__ */ rememberLast((tracks: Track[], chosen?: ChosenSpans) => {
  const rows = tracks.flatMap(({ spanRows }) => spanRows);
  return new Map(rows.map((row) => [row, chosen ? row.filter((span) => chosen.has(span)) : []]));
});

/** The unusual waits, the selected one, and a line to that from its waker. */
function drawMarks(context: CanvasRenderingContext2D, scene: LatencyScene, scale: Scale): void {
  const { latency, window, wait } = scene;
  const isShown = (tick: number) => tick >= window.left && tick <= window.right;
  for (const { wait: unusual } of latency.unusual) {
    const lane = laneOf(scene, trackOfWait(scene, unusual));
    const start = latency.waits.start[unusual];
    if (lane && isShown(start)) paintUnusual(context, scale.x(start), lane.top);
  }
  const lane = laneOf(scene, trackOfWait(scene, wait));
  const [start, end] = [latency.waits.start[wait], endOf(latency, wait)];
  if (!lane || end < window.left || start > window.right) return;
  const [left, right] = [start, end].map((tick) => Math.round(scale.x(tick)));
  context.strokeStyle = context.fillStyle = currentPalette().ink;
  context.lineWidth = 2;
  context.strokeRect(left, lane.top + 1, Math.max(right - left, 1), BAR_HEIGHT - 2);
  const waker = laneOf(scene, trackOfWaker(scene, wait));
  if (!waker || !isShown(end)) return;
  context.fillRect(right - 1, lane.top + BAR_HEIGHT / 2, 2, waker.top - lane.top);
  context.beginPath();
  context.arc(right, waker.top + BAR_HEIGHT / 2, 4, 0, 2 * Math.PI);
  context.fill();
}

let revealed = "";

function placeLanes(scene: LatencyScene): void {
  const { lanes, tracks, page } = scene;
  byId("track-extent").style.height = `${lanes[lanes.length - 1]?.bottom ?? 0}px`;
  const choice = `${threadChoice(page)} ${byId("track-scroller").clientHeight}`;
  const chosen = tracks.find(({ tid }) => tid === page.filter.tid);
  if (choice !== revealed) revealTrack(scene, chosen);
  revealed = choice;
}

function drawLanes(scene: LatencyScene, scale: Scale): void {
  const { lanes, page } = scene;
  const { scrollTop, clientHeight } = byId("track-scroller");
  const context = blankCanvas(byId("track-lanes"), scale.width, clientHeight);
  context.font = `11px ${FONT_FAMILY}`;
  context.translate(0, -Math.round(scrollTop));
  const painter = new LanePainter(context, scene, scale);
  const end = scrollTop + clientHeight;
  const shown = lanes.filter(({ top, bottom }) => bottom > scrollTop && top < end);
  const sampled = hasStates(scene.profile) ? [] : shown;
  const counts = sampled.map(({ track }) => painter.sampleCounts(track));
  const peak = counts.flat().reduce((a, b) => Math.max(a, b), 1);
  const chosenRows = chosenRowsOf(scene.tracks, page.filter.spans);
  shown.forEach(({ track, top }, place) => {
    painter.name(track, top);
    if (counts[place]) painter.samples(counts[place], peak, top);
    painter.states(track, top);
    painter.waitLabels(track, top);
    track.spanRows.forEach((row, depth) => {
      const y = top + STATE_HEIGHT + depth * SPAN_HEIGHT;
      painter.spans(row, y, false);
      painter.spans(chosenRows.get(row) ?? [], y, true);
    });
  });
  drawMarks(context, scene, scale);
  // What is not in the graph.
  context.fillStyle = currentPalette().veil;
  const [from, to] = [scale.x(page.filter.fromTick), scale.x(page.filter.toTick)];
  context.fillRect(LABEL_WIDTH, scrollTop, from - LABEL_WIDTH, clientHeight);
  context.fillRect(to, scrollTop, scale.width - to, clientHeight);
}

function drawLegend(scene: LatencyScene): void {
  const { latency, profile, tracks } = scene;
  const palette = currentPalette();
  const key = (text: string, fill: string, mark?: (context: CanvasRenderingContext2D) => void) => {
    const swatch = element("canvas", {});
    const context = blankCanvas(swatch, SWATCH, SWATCH);
    context.fillStyle = fill;
    context.fillRect(0, 0, SWATCH, SWATCH);
    mark?.(context);
    return element("li", {}, swatch, text);
  };
  const isSeen = (state: StateId) => tracks.some(({ states }) => states[state].total > 0);
  const hatch = (context: CanvasRenderingContext2D) => {
    for (let x = 0; x < SWATCH; x++) paintSummed(context, x, 0);
  };
  const keys = [
    ...shownStates().map((id) => isSeen(id) && key(stateName(scene, id), stateColour(scene, id))),
    !hasStates(profile) && key("samples", palette.activity),
    isSeen(StateId.Unknown) && key("not recorded", palette.track),
    tracks.some(({ summed }) => summed.total > 0) && key("summed", palette.track, hatch),
    latency.spanNames.length > 0 && key("span", palette.thread),
    latency.unusual.length > 0 && key("unusual", "#0000", (on) => paintUnusual(on, SWATCH / 2, 3)),
  ];
  byId("track-legend").replaceChildren(...keys.filter((one) => one !== false));
}

/** Most changes of state leave the tracks as they are. */
const lastDrawn: unknown[] = [];

export function drawTracks(scene: LatencyScene): void {
  placeLanes(scene);
  if (byId("latency").hidden) return;
  const { window, whole, lanes, wait, page } = scene;
  const scale = new Scale(window);
  const screen = [scale.width, innerHeight, byId("track-scroller").scrollTop, devicePixelRatio];
  const looks = [lanes, currentPalette()];
  const inputs = [...looks, page.filter, wait, window.left, window.right, whole.right, ...screen];
  const isDrawn = (input: unknown, i: number) => input === lastDrawn[i];
  if (inputs.every(isDrawn)) return;
  if (!looks.every(isDrawn)) drawLegend(scene);
  Object.assign(lastDrawn, inputs);
  drawAxis(scene, scale);
  drawLanes(scene, scale);
  const width = window.right - window.left;
  byId("zoom-in").ariaDisabled = String(width < MIN_WINDOW_TICKS + 0.1);
  for (const id of ["zoom-out", "zoom-all"]) {
    byId(id).ariaDisabled = String(width >= whole.right - whole.left);
  }
}
