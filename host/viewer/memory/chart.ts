// The live heap, stacked by call site, above the RSS. Both are on the timeline's axis.

import type { Note } from "../app";
import { byId } from "../common/dom";
import type { Scene } from "../scene";
import { currentPalette } from "../view/palette";
import { axisUnit, drawRange, LABEL_WIDTH, prepare, timeline, xOf } from "../view/timeline";
import { colourOf, type Series, shortName, type Shown, sizeText } from "./model";

const GAP = 4;
const DIMMED = 0.3;
/** On a scale any narrower, a few pages more would look like a steep rise. */
const MIN_RSS_RANGE = 1 / 20;

/** A band of the canvas, and the bytes at its edges. */
interface Plot {
  top: number;
  height: number;
  low: number;
  high: number;
}

class ChartPainter {
  private readonly palette = currentPalette();
  private readonly xs: number[];

  constructor(
    private readonly context: CanvasRenderingContext2D,
    scene: Scene,
    ticks: number[],
  ) {
    this.xs = ticks.map((tick) => xOf(scene, tick));
  }

  frame({ top, height, low, high }: Plot, label: string): void {
    const { context, palette } = this;
    context.fillStyle = palette.track;
    context.fillRect(LABEL_WIDTH, top, timeline.clientWidth - LABEL_WIDTH, height);
    context.fillStyle = palette.ink;
    context.textAlign = "left";
    context.fillText(label, 0, top + height / 2 + 4);
    context.fillStyle = palette.muted;
    context.textAlign = "right";
    context.fillText(sizeText(high), LABEL_WIDTH - 6, top + 9);
    context.fillText(sizeText(low), LABEL_WIDTH - 6, top + height - 1);
  }

  area(plot: Plot, below: Series, above: Series, colour: string, opacity: number): void {
    const { context, xs } = this;
    context.beginPath();
    above.forEach((bytes, i) => context.lineTo(xs[i], yOf(plot, bytes)));
    for (let i = above.length; i-- > 0; ) context.lineTo(xs[i], yOf(plot, below[i]));
    context.globalAlpha = opacity;
    context.fillStyle = colour;
    context.fill();
    context.globalAlpha = 1;
  }

  /** It breaks at 0, where the process does not exist. */
  line(plot: Plot, series: Series): void {
    const { context, xs } = this;
    context.beginPath();
    series.forEach((bytes, i) => {
      if (bytes > 0) context[series[i - 1] ? "lineTo" : "moveTo"](xs[i], yOf(plot, bytes));
    });
    context.lineWidth = 1.5;
    context.lineJoin = "round";
    context.strokeStyle = this.palette.ink;
    context.stroke();
  }
}

function yOf({ top, height, low, high }: Plot, bytes: number): number {
  return top + 1 + (height - 1) * (1 - (bytes - low) / Math.max(high - low, 1));
}

function paintHeap(painter: ChartPainter, plot: Plot, shown: Shown, pivot: number): void {
  const { heap, bands } = shown;
  const palette = currentPalette();
  const isChosen = bands.some(({ func }) => func === pivot);
  painter.frame(plot, "Live heap");
  let below = heap.map(() => 0);
  for (const site of bands) {
    const above = below.map((bytes, i) => bytes + site.live[i]);
    const opacity = isChosen && site.func !== pivot ? DIMMED : 1;
    painter.area(plot, below, above, colourOf(site, shown, palette), opacity);
    below = above;
  }
  painter.area(plot, below, heap, palette.otherSites, isChosen ? DIMMED : 1);
}

function rssRange(rss: Series): { low: number; high: number } {
  const high = Math.max(...rss);
  return { low: Math.min(...rss.filter(Boolean), high * (1 - MIN_RSS_RANGE)), high };
}

export function drawChart(scene: Scene, shown: Shown): void {
  const chart = byId("memory-chart");
  const height = chart.clientHeight;
  const context = prepare(byId<HTMLCanvasElement>("memory-plots"), height);
  const painter = new ChartPainter(context, scene, shown.ticks);
  const hasRss = shown.rss.some(Boolean);
  const rssHeight = hasRss ? Math.round(height * 0.3) : -GAP;
  const heapHeight = height - rssHeight - GAP;
  const peak = Math.max(0, ...shown.heap);
  paintHeap(painter, { top: 0, height: heapHeight, low: 0, high: peak }, shown, scene.pivot);
  chart.ariaLabel = `The live heap peaks at ${sizeText(peak)}`;
  if (hasRss) {
    const plot = { top: heapHeight + GAP, height: rssHeight, ...rssRange(shown.rss) };
    painter.frame(plot, shown.processCount > 1 ? "Sum of RSS" : "RSS");
    painter.line({ ...plot, height: rssHeight - 1 }, shown.rss);
    chart.ariaLabel += `, and RSS at ${sizeText(plot.high)}`;
  }
  drawRange(context, scene, 0, height);
}

/** The figures at the moment nearest to a place on the screen. */
export function noteAt(scene: Scene, shown: Shown, clientX: number): Note | null {
  const { ticks, heap, rss, bands } = shown;
  const x = clientX - timeline.getBoundingClientRect().left;
  if (x < LABEL_WIDTH || heap.length === 0) return null;
  const distances = ticks.map((tick) => Math.abs(xOf(scene, tick) - x));
  const at = distances.indexOf(Math.min(...distances));
  const [unit, ticksPerUnit] = axisUnit(scene);
  const rest = bands.reduce((bytes, { live }) => bytes - live[at], heap[at]);
  const part = (bytes: number, name: string) => [sizeText(bytes), bytes > 0 ? name : ""];
  const facts = [
    part(rss[at] ?? 0, "RSS"),
    [sizeText(heap[at]), "the live heap"],
    ...bands.map((site) => part(site.live[at], shortName(scene.profile, site))),
    part(Math.max(rest, 0), "other sites"),
  ];
  return [`At ${(ticks[at] / ticksPerUnit).toFixed(2)} ${unit}`, facts, ""];
}
