// Stacks the rows of one tree, or of a pivot's two, from the top of the graph down.

import { type Box, layOut, type Row } from "./layout";
import { ROOT } from "./model/tree";
import type { MergedTree } from "./model/merged_tree";

export interface GraphRow extends Row {
  tree: MergedTree;
  /** On the way to the zoomed box, so its width is not to scale. */
  faded: boolean;
  /** In place of boxes. */
  caption?: string;
}

export interface Trees {
  main: MergedTree;
  /** Only with a pivot. */
  callers: MergedTree | null;
}

export interface Spot {
  tree: MergedTree;
  row: number;
  box: Box;
}

export interface Rows {
  rows: GraphRow[];
  /** The row of the root or the pivot. */
  origin: number;
}

function rowsOf(tree: MergedTree, zoom: number, width: number): GraphRow[] {
  const rows = layOut(tree, zoom, width);
  return rows.map((row, depth) => ({ ...row, tree, faded: depth < tree.depth[zoom] }));
}

/** A zoom on one side of a pivot hides the other, whose widths would be to another scale. */
export function stackRows(trees: Trees, zoomed: MergedTree, zoom: number, width: number): Rows {
  const { main, callers } = trees;
  if (!callers || main.total[ROOT] === 0) return { rows: rowsOf(main, zoom, width), origin: 0 };
  const side = (tree: MergedTree, caption: string, ifNone: string): GraphRow[] => {
    if (zoom !== ROOT && tree !== zoomed) return [];
    const rows = rowsOf(tree, zoom, width).slice(1);
    const text = rows.length > 0 ? caption : ifNone;
    return [{ tree, boxes: [], crowds: [], faded: false, caption: text }, ...rows];
  };
  const above = side(callers, "↑ Callers", "No callers").reverse();
  const below = side(main, "↓ Callees", "No callees: all of its cost is its own");
  const boxes = [{ node: ROOT, x: 0, width }];
  const pivot = { tree: main, boxes, crowds: [], faded: zoom !== ROOT };
  return { rows: [...above, pivot, ...below], origin: above.length };
}

export function rowOf({ rows, origin }: Rows, tree: MergedTree, node: number): number {
  if (node === ROOT) return origin;
  const caption = rows.some((row) => row.caption) ? 1 : 0;
  return origin + (tree.direction === "callers" ? -1 : 1) * (tree.depth[node] + caption);
}

export function spotOf(graph: Rows, tree: MergedTree, node: number): Spot | null {
  const row = rowOf(graph, tree, node);
  const box = graph.rows[row]?.boxes.find((other) => other.node === node);
  return box ? { tree: graph.rows[row].tree, row, box } : null;
}
