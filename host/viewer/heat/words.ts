import type { Note } from "../app";
import type { Scene } from "../scene";
import { describeGap } from "../view/gaps";
import { amountText } from "../view/surround";
import { binsOf, busiestIn, cellAtTick, type Grid, rangeOf } from "./grid";

/** With their lengths in milliseconds. */
const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
] as const;

/** "14 h 13 min 54.5 s" */
export function lengthText(seconds: number): string {
  let left = Math.round(seconds * 1000);
  const parts = [];
  for (const [name, length] of UNITS) {
    if (left >= length) parts.push(`${Math.floor(left / length)} ${name}`);
    left %= length;
  }
  if (left > 0 || parts.length === 0) parts.push(`${left / 1000} s`);
  return parts.join(" ");
}

/** In one unit, for want of room: "+90 s". */
export function offsetText(seconds: number, step: number): string {
  const [name, length] = UNITS.find(([, each]) => step * 1000 >= each) ?? ["s", 1000];
  return `+${Math.round(seconds * 1000) / length} ${name}`;
}

function ticksText({ profile }: Scene, ticks: number): string {
  return lengthText((ticks * profile.tickNs) / 1e9);
}

function weightText({ measure }: Scene, weight: number): string {
  return amountText(weight < 10 ? Math.round(weight * 10) / 10 : Math.round(weight), measure);
}

function binText(scene: Scene, { cellTicks, binsPerCell }: Grid): string {
  return ticksText(scene, cellTicks / binsPerCell);
}

export function scaleText(scene: Scene, grid: Grid): string {
  const where = grid.binsPerCell > 1 ? "a cell's busiest" : "a cell of";
  return `0 to ${weightText(scene, grid.levels[grid.peak])} in ${where} ${binText(scene, grid)}`;
}

export function describeCell(scene: Scene, grid: Grid, cell: number, byKeys: boolean): Note {
  const weight = binsOf(grid, cell).reduce((a, b) => a + b, 0);
  const facts = [[`In ${ticksText(scene, grid.cellTicks)}`, weightText(scene, weight)]];
  const hasBusiest = grid.binsPerCell > 1 && weight > 0;
  const busiest = `busiest ${binText(scene, grid)}`;
  if (hasBusiest) {
    const at = ticksText(scene, busiestIn(grid, cell)[0]);
    facts.push([`Its ${busiest}`, `${weightText(scene, grid.levels[cell])}, at ${at}`]);
  }
  const gap = grid.gaps[cell];
  if (gap) {
    const { heading, facts: details } = describeGap(scene.profile, gap);
    facts.push(["Gap", heading], ...details);
  }
  const fired = scene.profile.triggers?.filter(({ tick }) => cellAtTick(grid, tick) === cell) ?? [];
  if (fired.length > 0) facts.push(["Trigger", fired.map(({ condition }) => condition).join(", ")]);
  const picked = hasBusiest ? `its ${busiest}` : "it";
  const hint = byKeys
    ? `Enter: select ${picked} · Shift and arrows: select a range`
    : `Click: select ${picked} · Drag: select a range · Double-click: zoom`;
  return [`At ${ticksText(scene, rangeOf(grid, cell)[0])}`, facts, hint];
}
