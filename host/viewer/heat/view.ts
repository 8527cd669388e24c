// The heat map, with its axes and its legend.

import { byId, setText } from "../common/dom";
import { rememberLast, type Scene } from "../scene";
import { hasRange, tickOf } from "../state";
import { blankCanvas, FONT_FAMILY } from "../view/canvas";
import { lookOf, paintGap } from "../view/gaps";
import { currentPalette } from "../view/palette";
import { LABEL_WIDTH } from "../view/timeline";
import { binHeat, cellAtTick, cellsOf, type Grid, type Range } from "./grid";
import { lengthText, offsetText, scaleText } from "./words";

/** From here on, a bar of the timeline is longer than a second. */
const LONG_SECONDS = 300;
export const MIN_SECONDS_IN_SIGHT = 5;
const AXIS_HEIGHT = 15;
const MIN_COLUMN_WIDTH = 3.5;
const MIN_MARK_SPACING = { across: 80, acrossWithHours: 110, down: 22 };
const ROUND_SECONDS = [
  0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1200, 1800, 3600, 7200, 14_400, 21_600,
  43_200, 86_400,
];
const TRIGGER_POINT = 6;
const RAMP = { width: 96, height: 7 };

export const heatMap = byId("heat-map");
const panel = byId("heat");
const canvas = byId<HTMLCanvasElement>("heat-cells");
const cursor = byId("heat-cursor");

type Rectangle = [x: number, y: number, width: number, height: number];

const plotWidth = () => Math.max(1, heatMap.clientWidth - LABEL_WIDTH);
const plotHeight = () => heatMap.clientHeight - AXIS_HEIGHT;

/** By default only where the timeline is too coarse, and no other panel has taken the room. */
export function showsHeatMap({ state, census, profile }: Scene): boolean {
  if (!census.timed || state.heat !== "") return census.timed && state.heat === "shown";
  if (profile.latency || profile.memory) return false;
  return (census.endTick - census.firstTick) * profile.tickNs >= LONG_SECONDS * 1e9;
}

export function rangeInSight({ state, census, profile }: Scene): Range {
  const from = Math.max(tickOf(state.heatFrom, profile.tickNs, 0), census.firstTick);
  const to = Math.min(tickOf(state.heatTo, profile.tickNs, Infinity), census.endTick);
  return from < to ? [from, to] : [census.firstTick, census.endTick];
}

const binOnce = rememberLast(binHeat);

export function gridOf(scene: Scene): Grid {
  const { profile, measure, filter } = scene;
  const { pid, tid, cpu } = filter;
  const maxColumns = Math.ceil(plotWidth() / MIN_COLUMN_WIDTH);
  return binOnce(profile, measure, pid, tid, cpu, ...rangeInSight(scene), maxColumns);
}

/** The cells that are not before the recording or after it. */
export function recordedCells({ census }: Scene, grid: Grid): [first: number, end: number] {
  return cellsOf(grid, [census.firstTick, census.endTick]);
}

/** The nearest one. */
export function cellAt(scene: Scene, grid: Grid, clientX: number, clientY: number): number {
  const { left, top } = heatMap.getBoundingClientRect();
  const part = (share: number, count: number) =>
    Math.min(Math.max(Math.floor(share * count), 0), count - 1);
  const column = part((clientX - left - LABEL_WIDTH) / plotWidth(), grid.columns);
  const row = part((clientY - top - AXIS_HEIGHT) / plotHeight(), grid.rows);
  const [first, end] = recordedCells(scene, grid);
  return Math.min(Math.max(column * grid.rows + row, first), end - 1);
}

export function isOverCells(clientX: number, clientY: number): boolean {
  const { left, top } = heatMap.getBoundingClientRect();
  return clientX >= left + LABEL_WIDTH && clientY >= top + AXIS_HEIGHT;
}

/** Gives the place of `count` cells down one column, with its edges on the screen's own pixels. */
function placer({ columns, rows }: Grid): (cell: number, count?: number) => Rectangle {
  const [width, height, ratio] = [plotWidth(), plotHeight(), devicePixelRatio];
  const snap = (length: number) => Math.round(length * ratio) / ratio;
  const x = (column: number) => snap(LABEL_WIDTH + (column * width) / columns);
  const y = (row: number) => snap(AXIS_HEIGHT + (row * height) / rows);
  return (cell, count = 1) => {
    const [column, row] = [Math.floor(cell / rows), cell % rows];
    return [x(column), y(row), x(column + 1) - x(column), y(row + count) - y(row)];
  };
}

/** The cells that pass a test, as few rectangles. */
function pathOf(grid: Grid, passes: (cell: number) => boolean): Path2D {
  const [path, place] = [new Path2D(), placer(grid)];
  for (let cell = 0; cell < grid.levels.length; cell++) {
    if (!passes(cell)) continue;
    const first = cell;
    while ((cell + 1) % grid.rows !== 0 && passes(cell + 1)) cell++;
    path.rect(...place(first, cell + 1 - first));
  }
  return path;
}

/** Outlines a cell, and gives the corner on the screen that a tooltip can stand by. */
export function markCell(grid: Grid, cell: number): { x: number; y: number } {
  const [x, y, width, height] = placer(grid)(cell);
  cursor.hidden = false;
  cursor.style.cssText = `left:${x}px;top:${y}px;width:${width}px;height:${height}px`;
  const { left, top } = heatMap.getBoundingClientRect();
  return { x: left + x + width, y: top + y + height };
}

export function unmarkCell(): void {
  cursor.hidden = true;
}

function roundSeconds(least: number): number {
  const longest = ROUND_SECONDS[ROUND_SECONDS.length - 1];
  return ROUND_SECONDS.find((each) => each >= least) ?? Math.ceil(least / longest) * longest;
}

function drawAxes(context: CanvasRenderingContext2D, { profile }: Scene, grid: Grid): void {
  const seconds = (ticks: number) => (ticks * profile.tickNs) / 1e9;
  const [first, column] = [seconds(grid.firstTick), seconds(grid.cellTicks * grid.rows)];
  const length = column * grid.columns;
  context.font = `11px ${FONT_FAMILY}`;
  context.fillStyle = currentPalette().muted;
  context.fillText(`Each column is ${lengthText(column)}`, 0, AXIS_HEIGHT - 4);

  const { across, acrossWithHours, down } = MIN_MARK_SPACING;
  const least = (length * (first > 3600 ? acrossWithHours : across)) / plotWidth();
  const step = Math.ceil(roundSeconds(least) / column) * column;
  for (let at = Math.ceil(first / step) * step; at < first + length; at += step) {
    const x = Math.round(LABEL_WIDTH + ((at - first) / length) * plotWidth());
    const text = lengthText(at);
    if (x + 4 + context.measureText(text).width > heatMap.clientWidth) break;
    context.fillRect(x, 3, 1, AXIS_HEIGHT - 4);
    context.fillText(text, x + 4, AXIS_HEIGHT - 4);
  }

  const stepDown = roundSeconds((column * down) / plotHeight());
  context.textAlign = "right";
  for (let at = 0; (at / column) * plotHeight() < plotHeight() - 10; at += stepDown) {
    const y = Math.round(AXIS_HEIGHT + (at / column) * plotHeight());
    context.fillRect(LABEL_WIDTH - 5, y, 4, 1);
    context.fillText(offsetText(at, stepDown), LABEL_WIDTH - 4, y + 11);
  }
  context.textAlign = "left";
}

/** The palette's colours with those between them, so that a slow change shows no false edges. */
const blend = rememberLast((colours: string[]) => {
  const parts = colours.map((hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16)));
  return Array.from({ length: RAMP.width }, (_, step) => {
    const at = (step / RAMP.width) * (parts.length - 1);
    const [low, high] = parts.slice(Math.floor(at));
    return `rgb(${low.map((part, i) => Math.round(part + (high[i] - part) * (at % 1))).join()})`;
  });
});

function drawCells(context: CanvasRenderingContext2D, scene: Scene, grid: Grid): void {
  const [heat, track] = [blend(currentPalette().heat), currentPalette().track];
  const { levels, gaps } = grid;
  const place = placer(grid);
  const [first, end] = recordedCells(scene, grid);
  for (let cell = first; cell < end; cell++) {
    const step = Math.ceil((levels[cell] / levels[grid.peak]) * heat.length) - 1;
    context.fillStyle = levels[cell] > 0 ? heat[Math.max(step, 0)] : track;
    context.fillRect(...place(cell));
  }
  // What is left of a cell's samples must not be hidden.
  const looks = gaps.map((gap, cell) => gap && (levels[cell] > 0 ? "some" : lookOf(gap)));
  for (const look of new Set(looks)) {
    if (!look) continue;
    context.save();
    context.clip(pathOf(grid, (cell) => looks[cell] === look));
    paintGap(context, look, [LABEL_WIDTH, AXIS_HEIGHT, plotWidth(), plotHeight()]);
    context.restore();
  }
}

function drawSelection(context: CanvasRenderingContext2D, { filter }: Scene, grid: Grid): void {
  const [first, end] = cellsOf(grid, [filter.fromTick, filter.toTick]);
  const isSelected = (cell: number) => cell >= first && cell < end;
  context.save();
  context.clip(pathOf(grid, (cell) => !isSelected(cell)));
  // Lighter than the timeline's, since the next spike is looked for through it.
  context.globalAlpha = 0.5;
  context.fillStyle = currentPalette().veil;
  context.fillRect(LABEL_WIDTH, AXIS_HEIGHT, plotWidth(), plotHeight());
  // The clip leaves only the outer edge.
  context.globalAlpha = 1;
  context.strokeStyle = currentPalette().match;
  context.lineWidth = 4;
  context.stroke(pathOf(grid, isSelected));
  context.restore();
}

/** Time runs down a column, so a moment is a line across it, with a point that stands out. */
function drawTriggers(context: CanvasRenderingContext2D, { profile }: Scene, grid: Grid): void {
  const place = placer(grid);
  const marks = new Path2D();
  for (const { tick } of profile.triggers ?? []) {
    const cell = cellAtTick(grid, tick);
    if (cell < 0 || cell >= grid.levels.length) continue;
    const [x, top, width, height] = place(cell);
    const y = Math.round(top + height * ((tick - grid.firstTick) / grid.cellTicks - cell));
    marks.rect(x, y - 1, width, 2);
    marks.moveTo(x - TRIGGER_POINT, y - TRIGGER_POINT);
    marks.lineTo(x + 1, y);
    marks.lineTo(x - TRIGGER_POINT, y + TRIGGER_POINT);
    marks.closePath();
  }
  context.strokeStyle = currentPalette().matchInk;
  context.lineWidth = 2;
  context.stroke(marks);
  context.fillStyle = currentPalette().match;
  context.fill(marks);
}

function drawScale(scene: Scene, grid: Grid): void {
  const context = blankCanvas(byId<HTMLCanvasElement>("heat-ramp"), RAMP.width, RAMP.height);
  blend(currentPalette().heat).forEach((colour, step) => {
    context.fillStyle = colour;
    context.fillRect(step, 0, 1, RAMP.height);
  });
  setText(byId("heat-scale"), scaleText(scene, grid));
}

function drawButtons(scene: Scene): void {
  const { firstTick, endTick } = scene.census;
  const [from, to] = rangeInSight(scene);
  const isUseless = {
    out: from === firstTick && to === endTick,
    in: (to - from) * scene.profile.tickNs <= MIN_SECONDS_IN_SIGHT * 1e9,
    earlier: from === firstTick,
    later: to === endTick,
  };
  // One that is truly disabled would drop the keyboard's focus.
  for (const [name, value] of Object.entries(isUseless)) {
    byId(`heat-${name}`).setAttribute("aria-disabled", String(value));
  }
}

/** Most changes of state leave the heat map as it is. */
let lastDrawn: unknown[] = [];

/** Before the graph is placed, since the heat map takes from its height. */
export function drawHeatMap(scene: Scene): void {
  panel.hidden = !showsHeatMap(scene);
  byId("show-heat").hidden = !scene.census.timed;
  byId("show-heat").setAttribute("aria-pressed", String(!panel.hidden));
  if (panel.hidden) return;
  const grid = gridOf(scene);
  const { clientWidth, clientHeight } = heatMap;
  const screen = [clientWidth, clientHeight, devicePixelRatio, currentPalette()];
  const inputs = [grid, scene.filter, ...screen];
  if (inputs.every((input, i) => input === lastDrawn[i])) return;
  lastDrawn = inputs;
  const context = blankCanvas(canvas, clientWidth, clientHeight);
  drawAxes(context, scene, grid);
  drawCells(context, scene, grid);
  if (hasRange(scene.state)) drawSelection(context, scene, grid);
  drawTriggers(context, scene, grid);
  drawScale(scene, grid);
  drawButtons(scene);
}
