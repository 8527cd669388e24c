// The board's tracks, as rows inside the timeline, whose axis and dragging they share.

import type { App, Note } from "../app";
import { element, setText } from "../common/dom";
import { fitLabel } from "../common/text";
import type { Scene } from "../scene";
import { currentPalette, type Palette } from "../view/palette";
import {
  axisUnit,
  drawRange,
  LABEL_WIDTH,
  prepare,
  shareAt,
  timeline,
  xOf,
} from "../view/timeline";
import { type BoardTracks, cellsIn, type TrackRow, valueText } from "./model";

const ROW_HEIGHT = 20;
const ROWS_IN_NOTE = 12;

const findings = element("p", { id: "board-findings" });
const canvas = element("canvas", { id: "board-rows" });
const fold = element("button", { id: "board-fold" });
const panel = element("div", { id: "board-tracks" }, element("div", {}, canvas), fold);
const lastDrawn: unknown[] = [];
let showsAll = false;

const shownRows = ({ rows }: BoardTracks) => rows.filter((row) => showsAll || row.unfolded);

function colourOf({ kind }: TrackRow, { growingSites: warm, steadySites: cool }: Palette): string {
  if (/temp|heat|cooling|voltage|power/.test(kind)) return warm[0];
  if (kind.includes("clock")) return cool[0];
  return /memory|rss/.test(kind) ? cool[1] : cool[2];
}

/** Pale up to each cell's least value, and solid from there to its most. */
function drawRow(context: CanvasRenderingContext2D, edges: number[][], row: TrackRow, y: number) {
  const palette = currentPalette();
  const height = ROW_HEIGHT - 2;
  const fits = (text: string) => context.measureText(text).width < LABEL_WIDTH - 8;
  context.fillStyle = palette.muted;
  context.fillText(fitLabel([row.label, row.label.replace(/^.*?, /, "")], fits), 0, y + 13);
  context.fillStyle = palette.track;
  context.fillRect(LABEL_WIDTH, y, timeline.clientWidth - LABEL_WIDTH, height);
  const depthOf = (value: number) =>
    Math.round(((height - 2) * (row.top - row.base - value)) / (row.top - row.bottom));
  const [pale, solid] = [new Path2D(), new Path2D()];
  edges.forEach(([left, width], cell) => {
    if (row.most[cell] === 0) return;
    const [high, low] = [row.most[cell], row.least[cell]].map(depthOf);
    pale.rect(left, y + low, width, height - low);
    solid.rect(left, y + high, width, low - high + 2);
  });
  context.fillStyle = colourOf(row, palette);
  context.fill(solid);
  context.globalAlpha = 0.25;
  context.fill(pale);
  context.globalAlpha = 1;
}

function noteAt(scene: Scene, tracks: BoardTracks, { clientX, offsetY }: MouseEvent): Note {
  const rows = shownRows(tracks);
  const place = Math.min(Math.max(Math.floor(offsetY / ROW_HEIGHT), 0), rows.length - 1);
  const whole = valueText(rows[place], [0, tracks.to.length]);
  if (shareAt(clientX) < 0) return [rows[place].label, [["In all", whole]], ""];
  const { firstTick, endTick } = scene.census;
  const tickAt = (x: number) => firstTick + shareAt(x) * (endTick - firstTick);
  const cells = cellsIn(tracks, tickAt(clientX - 1), tickAt(clientX + 1));
  const first = Math.max(0, Math.min(place - ROWS_IN_NOTE / 2, rows.length - ROWS_IN_NOTE));
  const [unit, ticks] = axisUnit(scene);
  return [
    `At ${(tickAt(clientX) / ticks).toFixed(2)} ${unit}`,
    rows
      .slice(first, first + ROWS_IN_NOTE)
      .map((row) => [row.label, valueText(row, cells) || "no reading"]),
    `${rows[place].label}: ${whole} in the whole recording`,
  ];
}

function start(app: App): void {
  timeline.append(panel);
  document.querySelector("header")?.append(findings);
  fold.addEventListener("click", () => {
    showsAll = !showsAll;
    app.update({}, "preview");
  });
  canvas.addEventListener("mousemove", (event) => {
    const scene = app.scene();
    const { tracks } = scene.profile;
    const { clientX: x, clientY: y } = event;
    app.point(tracks ? { by: "note", x, y, note: noteAt(scene, tracks, event) } : null);
    // Or the timeline would speak of its gaps instead.
    event.stopPropagation();
  });
  for (const leaving of ["mouseleave", "pointerdown"]) {
    canvas.addEventListener(leaving, () => app.point(null));
  }
}

/** After the timeline is drawn. */
export function drawBoardTracks(app: App): void {
  const scene = app.scene();
  const { tracks } = scene.profile;
  if (!tracks) return;
  if (!panel.isConnected) start(app);
  setText(findings, tracks.findings.join("\n"));
  const screen = [timeline.clientWidth, devicePixelRatio, currentPalette()];
  const inputs = [tracks, showsAll, scene.census, scene.filter, ...screen];
  if (inputs.every((input, i) => input === lastDrawn[i])) return;
  Object.assign(lastDrawn, inputs);
  if (timeline.hidden) return;

  const rows = shownRows(tracks);
  const folded = tracks.rows.length - rows.length;
  const more = `${folded} ${rows.length > 0 ? "more " : ""}board track${folded === 1 ? "" : "s"}`;
  fold.hidden = tracks.rows.every((row) => row.unfolded);
  fold.ariaExpanded = String(showsAll);
  setText(fold, showsAll ? "Fewer board tracks" : more);
  const edges = Array.from(tracks.from, (from, cell) => {
    const [left, right] = [from, tracks.to[cell]].map((tick) => Math.round(xOf(scene, tick)));
    return [Math.min(left, timeline.clientWidth - 1), Math.max(right - left, 1)];
  });
  const context = prepare(canvas, rows.length * ROW_HEIGHT);
  rows.forEach((row, place) => drawRow(context, edges, row, place * ROW_HEIGHT));
  drawRange(context, scene, 0, rows.length * ROW_HEIGHT);
}
