import { NONE, type Tree } from "./model/tree";

export const ROW_HEIGHT = 20;
const MIN_BOX_WIDTH = 1;

export interface Span {
  x: number;
  width: number;
}

export interface Box extends Span {
  node: number;
}

/** Neighbours too narrow to draw one by one. A gap would read as their caller's own time. */
export interface Crowd extends Span {
  nodes: number[];
}

export interface Row {
  /** From left to right, with those in crowds, so that they too can be pointed at. */
  boxes: Box[];
  crowds: Crowd[];
}

/** By depth. The rows above the zoomed node hold its callers, at full width. */
export type Layout = Row[];

export function isCrowded(box: Box): boolean {
  return box.width < MIN_BOX_WIDTH;
}

function rowBelow(tree: Tree, above: Row, scale: number): Row {
  const row: Row = { boxes: [], crowds: [] };
  for (const caller of above.boxes) {
    if (isCrowded(caller)) continue;
    let x = caller.x;
    let crowd: Crowd | null = null;
    for (const node of tree.children(caller.node)) {
      const box = { node, x, width: tree.total[node] * scale };
      row.boxes.push(box);
      if (isCrowded(box)) {
        if (!crowd) row.crowds.push((crowd = { nodes: [], x, width: 0 }));
        crowd.nodes.push(node);
        crowd.width += box.width;
      } else {
        crowd = null;
      }
      x += box.width;
    }
  }
  return row;
}

export function layOut(tree: Tree, zoom: number, width: number): Layout {
  if (tree.total[zoom] === 0) return [];
  const rows: Layout = [];
  for (let node = zoom; node !== NONE; node = tree.parent[node]) {
    rows.push({ boxes: [{ node, x: 0, width }], crowds: [] });
  }
  rows.reverse();
  for (;;) {
    const row = rowBelow(tree, rows[rows.length - 1], width / tree.total[zoom]);
    if (row.boxes.length === 0) return rows;
    rows.push(row);
  }
}

function boxesAt(layout: Layout, depth: number): Box[] {
  return depth >= 0 && depth < layout.length ? layout[depth].boxes : [];
}

export function boxAt(layout: Layout, x: number, y: number): Box | undefined {
  const boxes = boxesAt(layout, Math.floor(y / ROW_HEIGHT));
  return boxes.find((box) => x >= box.x && x < box.x + box.width);
}
