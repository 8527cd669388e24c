// How long one name's spans are.

import { byId, element, setText } from "../../common/dom";
import { blankCanvas, FONT_FAMILY } from "../../view/canvas";
import { currentPalette } from "../../view/palette";
import type { Histogram } from "../model/spans";
import type { LatencyScene } from "../scene";
import { countText, lengthText } from "./words";

const AXIS_HEIGHT = 16;
/** One span among a million must still be seen. */
const MIN_BAR_HEIGHT = 3;
const LABEL_SPACING = 10;

export function binAt({ counts }: Histogram, clientX: number): number {
  const { left, width } = byId("histogram").getBoundingClientRect();
  const bin = Math.floor(((clientX - left) / width) * counts.length);
  return Math.min(Math.max(bin, 0), counts.length - 1);
}

/** Round lengths, and the roundest first where there is no room for all. */
function drawLengths(context: CanvasRenderingContext2D, edges: number[], width: number, y: number) {
  const [first, last] = [edges[0], edges[edges.length - 1]];
  const taken: number[][] = [];
  for (const digits of [1, 5, 2, 3, 1.5, 7, 4]) {
    for (let ns = digits; ns < last; ns *= 10) {
      if (ns < first) continue;
      const x = Math.round((width * Math.log(ns / first)) / Math.log(last / first));
      const textWidth = context.measureText(lengthText(ns)).width;
      const left = Math.min(Math.max(x - textWidth / 2, 0), width - textWidth);
      if (taken.some(([from, to]) => left < to && left + textWidth > from)) continue;
      taken.push([left - LABEL_SPACING, left + textWidth + LABEL_SPACING]);
      context.fillRect(x, y, 1, 4);
      context.fillText(lengthText(ns), left, y + AXIS_HEIGHT - 2);
    }
  }
}

function drawBars({ histogram: { edges, counts }, page }: LatencyScene): void {
  const { clientWidth: width, clientHeight: height } = byId("histogram");
  const context = blankCanvas(byId("histogram-bars"), width, height);
  const palette = currentPalette();
  const [base, peak, chosen] = [height - AXIS_HEIGHT, Math.max(...counts), page.filter.spans];
  if (peak === 0) return;
  counts.forEach((count, bin) => {
    const [left, right] = [bin, bin + 1].map((edge) => Math.round((edge * width) / counts.length));
    const isChosen = chosen && edges[bin + 1] > chosen.leastNs && edges[bin] < chosen.belowNs;
    context.fillStyle = isChosen ? palette.highlight : palette.track;
    context.fillRect(left, 2, right - left, base - 2);
    if (count === 0) return;
    const bar = Math.max(MIN_BAR_HEIGHT, Math.round((base - 4) * Math.sqrt(count / peak)));
    context.fillStyle = isChosen ? palette.match : palette.muted;
    context.fillRect(left, base - bar, right - left - 1, bar);
  });
  context.font = `11px ${FONT_FAMILY}`;
  context.fillStyle = palette.muted;
  drawLengths(context, edges, width, base);
  const hint = "Click to graph a slow tail";
  const left = width - 4 - context.measureText(hint).width;
  const beneath = counts.slice(Math.max(0, Math.floor((left * counts.length) / width)));
  if (!chosen && beneath.every((count) => count < peak / 2)) context.fillText(hint, left, 15);
}

function drawNames({ latency, spanName, page }: LatencyScene): void {
  const select = byId<HTMLSelectElement>("span");
  const names = latency.spanNames.map(({ name }) => name);
  if (spanName < 0) names.push(page.state.span);
  if (select.length !== names.length || names.some((name, i) => select.options[i].value !== name)) {
    select.replaceChildren(...names.map((value) => element("option", { value }, value)));
  }
  select.value = names[spanName] ?? page.state.span;
}

export function drawHistogram(scene: LatencyScene): void {
  byId("spans").hidden = scene.latency.spanNames.length === 0;
  if (byId("spans").hidden || byId("latency").hidden) return;
  drawNames(scene);
  const shown = scene.latency.spanNames[scene.spanName];
  const chosen = scene.page.filter.spans;
  const all = countText(shown?.count ?? 0, "span");
  setText(byId("span-count"), chosen ? `${chosen.count.toLocaleString("en")} of ${all}` : all);
  byId("span-count").classList.toggle("chosen", !!chosen);
  const figures = shown && { median: shown.medianNs, "99%": shown.p99Ns, max: shown.maxNs };
  const texts = Object.entries(figures ?? {}).map(
    ([name, ns]) => `${name}\u00a0${lengthText(ns).replace(" ", "\u00a0")}`,
  );
  setText(byId("span-figures"), texts.join(" · "));
  drawBars(scene);
}
