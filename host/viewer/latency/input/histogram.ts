// Choosing spans by their length.

import type { Change, Note } from "../../app";
import { byId } from "../../common/dom";
import { binOf } from "../model/spans";
import type { LatencyApp } from "../panel";
import type { LatencyScene } from "../scene";
import { binAt } from "../view/histogram";
import { countText, lengthText } from "../view/words";

const MIN_DRAG_PX = 3;
const ANY_LENGTH = { least: "", below: "" };

/** From one bin to another, or without that to the end. */
function chooseBins(app: LatencyApp, kind: Change, first: number, last = Infinity): void {
  const { latency, spanName, histogram, page } = app.scene();
  const { edges } = histogram;
  // A live recording may yet bring lengths beyond either end.
  const least = String(first === 0 ? 0 : edges[first]);
  const below = last + 2 < edges.length ? String(edges[last + 1]) : "";
  const span = latency.spanNames[spanName]?.name ?? page.state.span;
  app.update({ span, least, below, pane: "graph" }, kind);
}

function noteOf({ histogram: { edges, counts } }: LatencyScene, bin: number): Note {
  const tail = counts.slice(bin).reduce((a, b) => a + b);
  const facts = [
    ["Here", countText(counts[bin], "span")],
    ["Here or slower", countText(tail, "span")],
  ];
  const heading = `${lengthText(edges[bin])} to ${lengthText(edges[bin + 1])}`;
  return [heading, facts, "Click: graph these and all slower · Drag: a range"];
}

function bindPointer(app: LatencyApp, histogram: HTMLElement): void {
  let startX: number | null = null;
  let dragged = false;
  const at = (x: number) => binAt(app.scene().histogram, x);
  histogram.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    [startX, dragged] = [event.clientX, false];
    histogram.setPointerCapture(event.pointerId);
  });
  histogram.addEventListener("pointermove", ({ clientX: x, clientY: y }) => {
    if (startX === null) return app.point({ by: "note", x, y, note: noteOf(app.scene(), at(x)) });
    dragged ||= Math.abs(x - startX) >= MIN_DRAG_PX;
    if (!dragged) return;
    app.point(null);
    chooseBins(app, "preview", at(Math.min(startX, x)), at(Math.max(startX, x)));
  });
  histogram.addEventListener("lostpointercapture", () => {
    startX = null;
    if (dragged) app.update({});
  });
  histogram.addEventListener("click", ({ clientX }) => {
    app.point(null);
    if (!dragged) chooseBins(app, "step", at(clientX));
  });
  histogram.addEventListener("pointerleave", () => app.point(null));
}

/** Moves the start of the chosen tail to the next bin that has spans. It begins at the slowest. */
function moveTail(app: LatencyApp, step: number): void {
  const { histogram, page } = app.scene();
  const bins = [...histogram.counts.keys()].filter((bin) => histogram.counts[bin] > 0);
  const least = page.filter.spans && binOf(histogram, page.filter.spans.leastNs);
  const faster = least === undefined ? Infinity : bins.filter((bin) => bin < least).length;
  const next = bins[Math.min(Math.max(faster + step, 0), bins.length - 1)];
  if (next !== undefined) chooseBins(app, "run", next);
}

export function bindHistogram(app: LatencyApp): void {
  const histogram = byId("histogram");
  const names = byId<HTMLSelectElement>("span");
  bindPointer(app, histogram);
  names.addEventListener("change", () => app.update({ span: names.value, ...ANY_LENGTH }));
  histogram.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "ArrowLeft") moveTail(app, -1);
    else if (event.key === "ArrowRight") moveTail(app, 1);
    else if (event.key === "Escape") app.update(ANY_LENGTH);
    else return;
    event.preventDefault();
    event.stopPropagation();
  });
}
