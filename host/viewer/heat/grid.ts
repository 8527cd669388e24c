// The heat map's cells. Time runs down each column, and then on to the next.

import { spread, visitActivity } from "../model/activity";
import { type Gap, joinGaps } from "../model/gaps";
import type { Measure, Profile } from "../model/profile";

/** The seconds in a column, and the rows that cut it into round times. Longer ones double. */
const SHAPES = [
  [1, 20],
  [2, 20],
  [5, 25],
  [10, 20],
  [20, 20],
  [30, 30],
  [60, 30],
  [120, 24],
  [300, 30],
  [600, 20],
  [1200, 20],
  [1800, 30],
  [3600, 30],
  [7200, 24],
  [21_600, 24],
];
/** Enough for a bin to be one second in a recording of some weeks. */
const MAX_BINS_PER_CELL = 300;

export type Range = [fromTick: number, toTick: number];

export interface Grid {
  firstTick: number;
  columns: number;
  rows: number;
  cellTicks: number;
  /** A cell of several seconds has a bin for each. */
  binsPerCell: number;
  bins: Float64Array;
  /** By cell: the weight of its heaviest bin. A mean would hide a brief spike. */
  levels: Float64Array;
  /** The first of the cells with the highest level. */
  peak: number;
  gaps: (Gap | undefined)[];
}

function shapeFor(seconds: number, maxColumns: number): number[] {
  const least = seconds / maxColumns;
  const [longest, rows] = SHAPES[SHAPES.length - 1];
  const doubled = [longest * 2 ** Math.ceil(Math.log2(least / longest)), rows];
  return SHAPES.find(([length]) => length >= least) ?? doubled;
}

export function binHeat(
  profile: Profile,
  measure: Measure,
  pid: number | null,
  tid: number | null,
  cpu: number | null,
  fromTick: number,
  toTick: number,
  maxColumns: number,
): Grid {
  const ticksPerSecond = 1e9 / profile.tickNs;
  const [seconds, rows] = shapeFor((toTick - fromTick) / ticksPerSecond, maxColumns);
  const columnTicks = seconds * ticksPerSecond;
  const firstTick = Math.floor(fromTick / columnTicks) * columnTicks;
  const columns = Math.max(1, Math.ceil((toTick - firstTick) / columnTicks));
  const cellTicks = columnTicks / rows;
  const binsPerCell = Math.min(Math.ceil(seconds / rows), MAX_BINS_PER_CELL);
  const binTicks = cellTicks / binsPerCell;

  const bins = new Float64Array(columns * rows * binsPerCell);
  const passes = profile.threads.map(
    (thread) => (pid === null || thread.pid === pid) && (tid === null || thread.tid === tid),
  );
  visitActivity(profile, measure, cpu, (thread, tick, ticks, weight) => {
    if (!passes[thread]) return;
    spread(bins, (tick - firstTick) / binTicks, (tick + ticks - firstTick) / binTicks, weight);
  });
  const levels = new Float64Array(columns * rows);
  let peak = 0;
  for (let bin = 0; bin < bins.length; bin++) {
    const cell = Math.floor(bin / binsPerCell);
    levels[cell] = Math.max(levels[cell], bins[bin]);
    if (levels[cell] > levels[peak]) peak = cell;
  }

  const gaps = new Array<Gap | undefined>(levels.length).fill(undefined);
  const grid = { firstTick, columns, rows, cellTicks, binsPerCell, bins, levels, peak, gaps };
  for (const gap of joinGaps(profile, cellTicks)) {
    gaps.fill(gap, ...cellsOf(grid, [gap.fromTick, Math.max(gap.toTick, gap.fromTick + 1)]));
  }
  return grid;
}

/** It may lie outside the grid. */
export function cellAtTick({ firstTick, cellTicks }: Grid, tick: number): number {
  return Math.floor((tick - firstTick) / cellTicks);
}

/** The first of the grid's cells that a range touches, and the one after the last. */
export function cellsOf(grid: Grid, [fromTick, toTick]: Range): [first: number, end: number] {
  const inside = (cell: number) => Math.min(Math.max(cell, 0), grid.levels.length);
  return [inside(cellAtTick(grid, fromTick)), inside(cellAtTick(grid, toTick - 1) + 1)];
}

export function rangeOf({ firstTick, cellTicks }: Grid, cell: number): Range {
  return [firstTick + cell * cellTicks, firstTick + (cell + 1) * cellTicks];
}

export function binsOf({ bins, binsPerCell }: Grid, cell: number): Float64Array {
  return bins.subarray(cell * binsPerCell, (cell + 1) * binsPerCell);
}

/** The time that gives a cell its colour. */
export function busiestIn(grid: Grid, cell: number): Range {
  if (grid.levels[cell] === 0) return rangeOf(grid, cell);
  const binTicks = grid.cellTicks / grid.binsPerCell;
  const from = rangeOf(grid, cell)[0] + binsOf(grid, cell).indexOf(grid.levels[cell]) * binTicks;
  return [from, from + binTicks];
}
