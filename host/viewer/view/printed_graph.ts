// The whole graph, for paper. The screen's canvas has only the rows in sight, at its own width.

import { byId, element } from "../common/dom";
import { ROW_HEIGHT } from "../layout";
import { rowOf, stackRows } from "../rows";
import { rememberLast, type Scene } from "../scene";
import { rowsBetween } from "./graph";
import { Painter } from "./painter";
import { isPrinting } from "./paper";

/** In CSS pixels, which are then scaled to the sheet. Labels stay legible on upright A4. */
const WIDTH = 900;
const DENSITY = 2;
/** A sheet can end only between canvases. */
const ROWS_IN_STRIP = 5;
/** About fifteen sheets. */
const MAX_ROWS = 1000;

function strip(scene: Scene, firstRow: number, rowCount: number): HTMLCanvasElement {
  const canvas = element("canvas", {});
  const height = rowCount * ROW_HEIGHT;
  const painter = new Painter(canvas, WIDTH, height, DENSITY);
  for (const { y, caption, crowds, boxes } of rowsBetween(scene, firstRow * ROW_HEIGHT, height)) {
    if (caption) painter.caption(caption, y);
    for (const crowd of crowds) painter.crowd(crowd, y, crowd.matched);
    for (const box of boxes) painter.box(box, y, box.look);
  }
  canvas.removeAttribute("style");
  return canvas;
}

function parts(scene: Scene): HTMLElement[] {
  const { trees, zoomed } = scene;
  const graph = stackRows(trees, zoomed.tree, zoomed.node, WIDTH);
  const { length } = graph.rows;
  const centre = rowOf(graph, zoomed.tree, zoomed.node);
  const first = Math.max(0, Math.min(centre - MAX_ROWS / 2, length - MAX_ROWS));
  const end = Math.min(length, first + MAX_ROWS);
  const made: HTMLElement[] = [];
  for (let row = first; row < end; row += ROWS_IN_STRIP) {
    made.push(strip({ ...scene, graph }, row, Math.min(ROWS_IN_STRIP, end - row)));
  }
  if (length > MAX_ROWS) {
    const count = (length - MAX_ROWS).toLocaleString("en");
    made.push(element("p", {}, `${count} more rows are not printed. Zoom in to print them.`));
  }
  return made;
}

const fill = rememberLast((scene: Scene | null) => {
  byId("printed-graph").replaceChildren(...(scene ? parts(scene) : []));
});

export function drawPrintedGraph(scene: Scene): void {
  fill(isPrinting() ? scene : null);
}
