// An axis and the sum of the threads, above a lane for each thread that scrolls.

import { byId } from "../common/dom";
import { fitLabel } from "../common/text";
import { showsMemory } from "../memory/model";
import { type Lane, peakOf } from "../model/activity";
import type { Gap } from "../model/gaps";
import { rememberLast, type Scene } from "../scene";
import { blankCanvas, FONT_FAMILY, scrollIntoSight } from "./canvas";
import { gapLabels, lookOf, paintGap } from "./gaps";
import { currentPalette } from "./palette";
import { markTriggers } from "./triggers";

export const LABEL_WIDTH = 150;
const AXIS_HEIGHT = 15;
const SUM_HEIGHT = 24;
const LANE_HEIGHT = 16;
const MIN_MARK_SPACING = 70;
const MIN_GAP_WIDTH = 4;
/** With their lengths in seconds, longest first. */
const LONG_UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
] as const;

export const timeline = byId("timeline");
export const laneScroller = byId("lane-scroller");
const overview = byId<HTMLCanvasElement>("overview");
const laneCanvas = byId<HTMLCanvasElement>("lanes");
const laneExtent = byId("lane-extent");

const plotWidth = () => Math.max(1, timeline.clientWidth - LABEL_WIDTH);

/** 0 at the start of the recording and 1 at its end; negative over the labels. */
export function shareAt(clientX: number): number {
  return (clientX - timeline.getBoundingClientRect().left - LABEL_WIDTH) / plotWidth();
}

export function laneAt({ activity }: Scene, clientY: number): Lane | undefined {
  if (laneScroller.hidden) return undefined;
  const y = clientY - laneScroller.getBoundingClientRect().top;
  return y < 0 ? undefined : activity.lanes[Math.floor((y + laneScroller.scrollTop) / LANE_HEIGHT)];
}

export function xOf({ census: { firstTick, endTick } }: Scene, tick: number): number {
  const share = Math.min(Math.max((tick - firstTick) / (endTick - firstTick), 0), 1);
  return LABEL_WIDTH + share * plotWidth();
}

function placeOf(scene: Scene, gap: Gap): [x: number, width: number] {
  const [left, right] = [gap.fromTick, gap.toTick + 1].map((tick) => Math.round(xOf(scene, tick)));
  const width = Math.max(right - left, MIN_GAP_WIDTH);
  return [Math.min(left, timeline.clientWidth - width), width];
}

export function gapAt(scene: Scene, clientX: number): Gap | undefined {
  if (timeline.hidden) return undefined;
  const x = clientX - timeline.getBoundingClientRect().left;
  const lastWithin = (reach: number) => {
    const isNear = (gap: Gap) => {
      const [left, width] = placeOf(scene, gap);
      return x >= left - reach && x <= left + width + reach;
    };
    return scene.census.gaps.filter(isNear).pop();
  };
  // The last is drawn on top, and a narrow one is hard to point at.
  return lastWithin(0) ?? lastWithin(MIN_GAP_WIDTH);
}

interface Strip {
  label: string;
  note: string;
  bins: Float32Array;
  peak: number;
  /** Its samples are in the graph. */
  counted: boolean;
}

function drawStrip(context: CanvasRenderingContext2D, strip: Strip, y: number, height: number) {
  const palette = currentPalette();
  const baseline = y + height / 2 + 3.5;
  const noteX = LABEL_WIDTH - 8 - context.measureText(strip.note).width;
  const fits = (text: string) => context.measureText(text).width < noteX - 6;
  context.fillStyle = strip.counted ? palette.ink : palette.muted;
  context.fillText(fitLabel([strip.label], fits), 0, baseline);
  context.fillStyle = palette.muted;
  context.fillText(strip.note, noteX, baseline);
  context.fillStyle = palette.track;
  context.fillRect(LABEL_WIDTH, y, plotWidth(), height - 2);
  context.fillStyle = strip.counted ? palette.activity : palette.unnamedDots;
  const binWidth = plotWidth() / strip.bins.length;
  strip.bins.forEach((weight, bin) => {
    if (weight === 0) return;
    const bar = Math.max(1, ((height - 2) * weight) / strip.peak);
    const [left, right] = [bin, bin + 1].map((edge) => Math.round(edge * binWidth));
    context.fillRect(LABEL_WIDTH + left, y + height - 2 - bar, right - left, bar);
  });
}

/** The unit in which the recording is some tens long, and its ticks. */
export function axisUnit({ census, profile }: Scene): [name: string, ticks: number] {
  const seconds = ((census.endTick - census.firstTick) * profile.tickNs) / 1e9;
  const [name, length] = LONG_UNITS.find(([, each]) => seconds > 5 * each) ?? ["s", 1];
  return [name, (length * 1e9) / profile.tickNs];
}

function drawAxis(context: CanvasRenderingContext2D, scene: Scene): void {
  const [unit, ticksPerUnit] = axisUnit(scene);
  const [first, end] = [scene.census.firstTick, scene.census.endTick];
  const least = ((end - first) * MIN_MARK_SPACING) / plotWidth();
  const decade = Math.max(
    1,
    Math.round(ticksPerUnit * 10 ** Math.floor(Math.log10(least / ticksPerUnit))),
  );
  const step = decade * ([1, 2, 5].find((times) => times * decade >= least) ?? 10);
  context.fillStyle = currentPalette().muted;
  for (let tick = Math.ceil(first / step) * step; tick < end - least / 2; tick += step) {
    const x = Math.round(xOf(scene, tick));
    context.fillRect(x, 3, 1, AXIS_HEIGHT - 4);
    context.fillText(`${tick / ticksPerUnit} ${unit}`, x + 4, AXIS_HEIGHT - 4);
  }
}

function drawGaps(context: CanvasRenderingContext2D, scene: Scene, y: number, height: number) {
  for (const gap of scene.census.gaps) {
    const [x, width] = placeOf(scene, gap);
    paintGap(context, lookOf(gap), [x, y, width, height]);
  }
}

/** Only where there are no bars to hide. */
function labelGaps(context: CanvasRenderingContext2D, scene: Scene, middle: number): void {
  for (const gap of scene.census.gaps.filter(({ kept }) => kept === 0)) {
    const [x, width] = placeOf(scene, gap);
    const label = gapLabels(gap).find((text) => context.measureText(text).width + 20 < width);
    if (!label) continue;
    const labelWidth = context.measureText(label).width;
    const left = Math.round(x + (width - labelWidth) / 2);
    context.fillStyle = currentPalette().gap;
    context.fillRect(left - 4, middle - 7, labelWidth + 8, 14);
    context.fillStyle = currentPalette().ink;
    context.fillText(label, left, middle + 4);
  }
}

export function drawRange(
  context: CanvasRenderingContext2D,
  scene: Scene,
  y: number,
  height: number,
): void {
  if (scene.state.from === "" && scene.state.to === "") return;
  const [from, to] = [scene.filter.fromTick, scene.filter.toTick].map((tick) => xOf(scene, tick));
  context.fillStyle = currentPalette().veil;
  context.fillRect(LABEL_WIDTH, y, from - LABEL_WIDTH, height);
  context.fillRect(to, y, timeline.clientWidth - to, height);
  context.fillStyle = currentPalette().match;
  for (const x of [from, to - 2]) context.fillRect(Math.round(x), y, 2, height);
}

const sumOf = rememberLast((lanes: Lane[], binCount: number) => {
  const sum = new Float32Array(binCount);
  for (const { bins } of lanes) bins.forEach((weight, bin) => (sum[bin] += weight));
  return sum;
});

export function prepare(canvas: HTMLCanvasElement, height: number): CanvasRenderingContext2D {
  const context = blankCanvas(canvas, timeline.clientWidth, height);
  context.font = `11px ${FONT_FAMILY}`;
  return context;
}

function drawOverview(scene: Scene): void {
  const { lanes } = scene.activity;
  const context = prepare(overview, AXIS_HEIGHT + SUM_HEIGHT);
  const bins = sumOf(lanes, scene.census.binCount);
  const label = lanes.length === 1 ? lanes[0].name : `${lanes.length.toLocaleString("en")} threads`;
  const strip = { label, note: "", bins, peak: peakOf(bins), counted: scene.filter.tid === null };
  // The tracks below have more threads: those without samples too.
  if (WITH_LATENCY && scene.profile.latency) strip.label = scene.measure.name;
  if (WITH_MEMORY && showsMemory(scene)) strip.label = scene.measure.name;
  drawAxis(context, scene);
  context.fillText("Drag to select a time", 0, AXIS_HEIGHT - 4);
  drawStrip(context, strip, AXIS_HEIGHT, SUM_HEIGHT);
  drawGaps(context, scene, AXIS_HEIGHT, SUM_HEIGHT - 2);
  labelGaps(context, scene, AXIS_HEIGHT + SUM_HEIGHT / 2 - 1);
  drawRange(context, scene, AXIS_HEIGHT, SUM_HEIGHT);
  markTriggers(context, scene.profile.triggers ?? [], (tick) => xOf(scene, tick), [
    LABEL_WIDTH,
    AXIS_HEIGHT,
    timeline.clientWidth,
    SUM_HEIGHT,
  ]);
}

/** What decides the chosen thread's place. A live update leaves the user's scrolling alone. */
export function threadChoice({ state }: Scene): string {
  return [state.tid, state.pid, state.cpu, state.measure].join();
}

let revealed = "";

function placeLanes(scene: Scene): void {
  const { lanes } = scene.activity;
  laneExtent.style.height = `${lanes.length * LANE_HEIGHT}px`;
  const place = lanes.findIndex(({ tid }) => tid === scene.filter.tid);
  const choice = `${threadChoice(scene)} ${laneScroller.clientHeight}`;
  if (choice !== revealed && place >= 0) {
    scrollIntoSight(laneScroller, place * LANE_HEIGHT, (place + 1) * LANE_HEIGHT);
  }
  revealed = choice;
}

function drawLanes(scene: Scene): void {
  const { lanes, lanePeak: peak } = scene.activity;
  const { scrollTop: top, clientHeight: height } = laneScroller;
  const context = prepare(laneCanvas, height);
  const first = Math.max(0, Math.floor(top / LANE_HEIGHT));
  lanes.slice(first, Math.ceil((top + height) / LANE_HEIGHT)).forEach(({ name, tid, bins }, i) => {
    const counted = scene.filter.tid === null || scene.filter.tid === tid;
    const strip = { label: name, note: String(tid), bins, peak, counted };
    drawStrip(context, strip, (first + i) * LANE_HEIGHT - top, LANE_HEIGHT);
  });
  drawGaps(context, scene, 0, height - 2);
  drawRange(context, scene, 0, height);
}

/** Most changes of state leave the timeline as it is. */
const lastDrawn: unknown[] = [];

export function drawTimeline(scene: Scene): void {
  timeline.hidden = !scene.census.timed || scene.state.timeline === "hidden";
  laneScroller.hidden = scene.census.threads.size < 2;
  // The threads' tracks take their place, and so does the memory chart.
  if (WITH_LATENCY && scene.profile.latency) laneScroller.hidden = true;
  if (WITH_MEMORY && showsMemory(scene)) laneScroller.hidden = true;
  placeLanes(scene);
  if (timeline.hidden) return;
  const { scrollTop: top, clientHeight: height } = laneScroller;
  const screen = [timeline.clientWidth, top, height, devicePixelRatio, currentPalette()];
  const inputs = [scene.activity, scene.filter, scene.state.memory, ...screen];
  if (inputs.every((input, i) => input === lastDrawn[i])) return;
  Object.assign(lastDrawn, inputs);
  drawOverview(scene);
  drawLanes(scene);
}
