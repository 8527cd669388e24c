// The pointer, the keyboard and the buttons of the heat map.

import type { App, Change } from "../app";
import { byId } from "../common/dom";
import { MIN_DRAG_PX, selectTicks } from "../input/timeline";
import { ANY_TIME, hasRange, secondsOf } from "../state";
import { busiestIn, cellAtTick, type Grid, type Range, rangeOf } from "./grid";
import {
  cellAt,
  gridOf,
  heatMap,
  isOverCells,
  markCell,
  MIN_SECONDS_IN_SIGHT,
  rangeInSight,
  recordedCells,
  showsHeatMap,
  unmarkCell,
} from "./view";
import { describeCell } from "./words";

const ZOOM_STEP = 4;
/** A neighbour this many times as busy as the cell under the pointer is the one that is meant. */
const SPIKE_RATIO = 1.5;

/** Shows so many ticks from this one on, or the nearest such range within the recording. */
function show(app: App, fromTick: number, ticks: number, kind: Change): void {
  const { census, profile } = app.scene();
  const from = Math.min(Math.max(fromTick, census.firstTick), census.endTick - ticks);
  const isAll = ticks >= census.endTick - census.firstTick;
  const text = (tick: number) => (isAll ? "" : secondsOf(tick, profile.tickNs));
  app.update({ heatFrom: text(from), heatTo: text(from + ticks) }, kind);
}

function zoom(app: App, factor: number, aroundTick: number): void {
  const [from, to] = rangeInSight(app.scene());
  const least = (MIN_SECONDS_IN_SIGHT * 1e9) / app.scene().profile.tickNs;
  const ticks = Math.max(Math.ceil((to - from) / factor), least);
  show(app, Math.round(aroundTick - ticks / 2), ticks, "step");
}

function pan(app: App, direction: number): void {
  const [from, to] = rangeInSight(app.scene());
  show(app, from + direction * Math.ceil((to - from) / 2), to - from, "run");
}

/** The middle of what is in sight of the selection, or null. */
function selectedTick(app: App): number | null {
  const { filter, state } = app.scene();
  const [left, right] = rangeInSight(app.scene());
  const [from, to] = [Math.max(filter.fromTick, left), Math.min(filter.toTick, right)];
  return hasRange(state) && from < to ? (from + to) / 2 : null;
}

function selectBetween(app: App, one: Range, other: Range, kind: Change): void {
  selectTicks(app, [Math.min(one[0], other[0]), Math.max(one[1], other[1])], kind);
}

function pointAt(app: App, cell: number, pointer?: { x: number; y: number }): void {
  const grid = gridOf(app.scene());
  const corner = markCell(grid, cell);
  const note = describeCell(app.scene(), grid, cell, !pointer);
  app.point({ by: "note", ...(pointer ?? corner), note });
}

function pointAway(app: App): void {
  unmarkCell();
  if (app.cursor()?.by === "note") app.point(null);
}

/** In a long recording a spike is a few pixels wide, and hard to hit. */
function spikeBeside({ levels, rows, binsPerCell }: Grid, cell: number): number {
  if (binsPerCell === 1) return cell;
  const around = [-rows, 0, rows].flatMap((step) => [-1, 0, 1].map((down) => cell + step + down));
  const busiest = around.reduce((best, next) => (levels[next] > levels[best] ? next : best), cell);
  return levels[busiest] > SPIKE_RATIO * levels[cell] ? busiest : cell;
}

function bindPointer(app: App): void {
  const cellUnder = ({ clientX, clientY }: MouseEvent) =>
    cellAt(app.scene(), gridOf(app.scene()), clientX, clientY);
  const meant = (event: MouseEvent) => spikeBeside(gridOf(app.scene()), cellUnder(event));
  let press: { x: number; y: number; start: Range; picked: Range; isDrag: boolean } | null = null;
  heatMap.addEventListener("pointerdown", (event) => {
    const { clientX: x, clientY: y } = event;
    if (event.button !== 0 || !isOverCells(x, y)) return;
    const grid = gridOf(app.scene());
    const [start, picked] = [rangeOf(grid, cellUnder(event)), busiestIn(grid, meant(event))];
    press = { x, y, start, picked, isDrag: false };
    heatMap.setPointerCapture(event.pointerId);
  });
  heatMap.addEventListener("pointermove", (event) => {
    const { clientX: x, clientY: y } = event;
    if (!press) return isOverCells(x, y) ? pointAt(app, meant(event), { x, y }) : pointAway(app);
    press.isDrag ||= Math.hypot(x - press.x, y - press.y) >= MIN_DRAG_PX;
    if (!press.isDrag) return;
    pointAway(app);
    selectBetween(app, press.start, rangeOf(gridOf(app.scene()), cellUnder(event)), "preview");
  });
  heatMap.addEventListener("lostpointercapture", () => {
    if (press?.isDrag) app.update({});
    else if (press) selectTicks(app, press.picked, "step");
    press = null;
  });
  heatMap.addEventListener("dblclick", (event) => {
    if (!isOverCells(event.clientX, event.clientY)) return;
    pointAway(app);
    zoom(app, ZOOM_STEP, busiestIn(gridOf(app.scene()), meant(event))[0]);
  });
  heatMap.addEventListener("pointerleave", () => pointAway(app));
}

/** The keyboard's place is a time, so that it outlasts a zoom. */
class Keyboard {
  private tick: number | null = null;
  /** Where the range that Shift extends began. */
  private anchor: Range | null = null;

  constructor(private readonly app: App) {}

  /** Goes to the selection, or else to the busiest moment. */
  enter(): void {
    this.leave();
    pointAt(this.app, this.cell());
  }

  leave(): void {
    this.tick = this.anchor = null;
    pointAway(this.app);
  }

  /** False for a key that means nothing here. */
  press(key: string, extending: boolean): boolean {
    const { app } = this;
    const grid = gridOf(app.scene());
    const cell = key.toLowerCase() === "p" ? grid.peak : this.cell();
    const steps: Record<string, number | undefined> = {
      ArrowUp: -1,
      ArrowDown: 1,
      ArrowLeft: -grid.rows,
      ArrowRight: grid.rows,
    };
    const zooms: Record<string, number | undefined> = {
      "+": ZOOM_STEP,
      "=": ZOOM_STEP,
      "-": 1 / ZOOM_STEP,
      "0": 0,
    };
    const [step, factor] = [steps[key], zooms[key]];
    if (step !== undefined) {
      this.anchor = extending ? (this.anchor ?? rangeOf(grid, cell)) : null;
      this.moveTo(grid, cell + step);
    } else if (factor !== undefined) {
      this.tick = busiestIn(grid, cell)[0];
      zoom(app, factor, this.tick);
    } else if (key === "Enter" || key.toLowerCase() === "p") {
      [this.tick, this.anchor] = [busiestIn(grid, cell)[0], null];
      selectTicks(app, busiestIn(grid, cell), "step");
    } else if (key === "Escape") {
      this.anchor = null;
      app.update(ANY_TIME);
    } else {
      return false;
    }
    pointAt(app, this.cell());
    return true;
  }

  private cell(): number {
    const grid = gridOf(this.app.scene());
    const [first, end] = recordedCells(this.app.scene(), grid);
    this.tick ??= selectedTick(this.app) ?? busiestIn(grid, grid.peak)[0];
    return Math.min(Math.max(cellAtTick(grid, this.tick), first), end - 1);
  }

  private moveTo(grid: Grid, cell: number): void {
    const { app, anchor } = this;
    const { firstTick, endTick } = app.scene().census;
    const range = rangeOf(grid, cell);
    if (range[1] <= firstTick || range[0] >= endTick) return;
    this.tick = range[0];
    if (cell < 0 || cell >= grid.levels.length) pan(app, cell < 0 ? -1 : 1);
    if (anchor) selectBetween(app, anchor, range, "run");
  }
}

function bindKeyboard(app: App): void {
  const keyboard = new Keyboard(app);
  heatMap.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (!keyboard.press(event.key, event.shiftKey)) return;
    event.preventDefault();
    event.stopPropagation();
  });
  heatMap.addEventListener("keyup", (event) => event.key === "Tab" && keyboard.enter());
  for (const type of ["blur", "pointerup"]) heatMap.addEventListener(type, () => keyboard.leave());
}

function bindButtons(app: App): void {
  const onClick = (id: string, act: () => void) => byId(id).addEventListener("click", act);
  const middle = () => selectedTick(app) ?? rangeInSight(app.scene()).reduce((a, b) => a + b) / 2;
  onClick("show-heat", () => app.update({ heat: showsHeatMap(app.scene()) ? "hidden" : "shown" }));
  onClick("heat-in", () => zoom(app, ZOOM_STEP, middle()));
  onClick("heat-out", () => zoom(app, 1 / ZOOM_STEP, middle()));
  onClick("heat-earlier", () => pan(app, -1));
  onClick("heat-later", () => pan(app, 1));
  onClick("heat-peak", () => {
    const grid = gridOf(app.scene());
    selectTicks(app, busiestIn(grid, grid.peak), "step");
  });
}

export function bindHeatMap(app: App): void {
  for (const bind of [bindPointer, bindKeyboard, bindButtons]) bind(app);
}
