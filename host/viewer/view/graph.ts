import type { Cursor } from "../app";
import { byId } from "../common/dom";
import { boxAt, isCrowded, ROW_HEIGHT } from "../layout";
import { ROOT } from "../model/tree";
import { leadsToMatch } from "../model/search";
import { heaviestState, statesOfNode } from "../model/states";
import { rowOf, type Spot, spotOf } from "../rows";
import { rememberLast, type Scene } from "../scene";
import { scrollIntoSight } from "./canvas";
import { type Look, Painter } from "./painter";
import { type Placed, Transition } from "./transition";

// The canvas covers only the rows in sight and stays put while its tall parent scrolls, since
// browsers refuse a canvas as high as a deep stack.
export const scroller = byId("scroller");
export const canvas = byId<HTMLCanvasElement>("graph");
export const extent = byId("extent");

/** Beyond this many boxes a transition would stutter. */
const MAX_MOVING_BOXES = 3000;

let onScreen: Placed[] = [];
let transition: Transition | null = null;
let nextFrame = 0;

export function spotAt({ graph, trees, keys }: Scene, cursor: Cursor | null): Spot | null {
  if (cursor?.by === "keys") {
    const tree = (cursor.callers && trees.callers) || trees.main;
    return spotOf(graph, tree, tree.follow(cursor.trail.map((key) => keys.find(key))));
  }
  if (cursor?.by !== "pointer") return null;
  const { left, top } = scroller.getBoundingClientRect();
  const y = cursor.y - top + scroller.scrollTop;
  const box = boxAt(graph.rows, cursor.x - left, y);
  const row = Math.floor(y / ROW_HEIGHT);
  return box ? { tree: graph.rows[row].tree, row, box } : null;
}

/** Where the keys start from. */
export function homeSpot({ graph, zoomed }: Scene): Spot | null {
  return spotOf(graph, zoomed.tree, zoomed.node);
}

export function scrollToRow(row: number): void {
  scrollIntoSight(scroller, (row - 1) * ROW_HEIGHT, (row + 2) * ROW_HEIGHT);
}

/** Scrolls to a new pivot or zoom, and otherwise keeps the rows in sight where they are. */
export function placeGraph(scene: Scene, previous: Scene | null, animated: boolean): void {
  const { graph, zoomed } = scene;
  const top = scroller.scrollTop;
  extent.style.height = `${graph.rows.length * ROW_HEIGHT}px`;
  const place = ({ state }: Scene) => [state.view, state.pivot, state.side, ...state.zoom].join();
  if (previous && place(previous) === place(scene)) {
    scroller.scrollTop = top + (graph.origin - previous.graph.origin) * ROW_HEIGHT;
  } else {
    const rowsAbove = Math.floor(scroller.clientHeight / ROW_HEIGHT / 2);
    scroller.scrollTop = (rowOf(graph, zoomed.tree, zoomed.node) - rowsAbove) * ROW_HEIGHT;
  }
  if (previous?.graph === graph) return;
  transition = animated && onScreen.length < MAX_MOVING_BOXES ? new Transition(onScreen) : null;
}

export function rowsBetween(scene: Scene, top: number, height: number) {
  const { graph, profile, matches, weights } = scene;
  const first = Math.max(0, Math.floor(top / ROW_HEIGHT));
  return graph.rows.slice(first, Math.ceil((top + height) / ROW_HEIGHT)).map((row, index) => {
    const { tree, faded } = row;
    const y = (first + index) * ROW_HEIGHT - top;
    const crowds = row.crowds.map((crowd) => ({
      ...crowd,
      matched: !!matches && crowd.nodes.some((node) => leadsToMatch(matches, tree, node)),
    }));
    const wide = row.boxes.filter((box) => !isCrowded(box));
    const boxes = wide.map(({ node, x, width }) => {
      const func = tree.func[node];
      const byState = scene.measure.hasDuration;
      const look: Look = {
        func: profile.functions[func],
        byState,
        state: byState ? heaviestState(profile, statesOfNode(tree, node)) : undefined,
        selfShare: (tree.self(node) ?? 0) / weights.whole,
        inlined: tree.isInlined(node),
        matched: matches?.matched[func],
        pivot: node === ROOT && func === scene.pivot,
        share: tree.total[node] / weights.whole,
        change: scene.comparison?.ofNode(tree, node),
        faded,
      };
      return { x, y, width, func, parentFunc: tree.func[tree.parent[node]], look };
    });
    return { y, caption: row.caption, crowds, boxes };
  });
}

/** Hovering repaints but changes none of this. */
const rowsInSight = rememberLast(rowsBetween);

export function drawGraph(scene: Scene, pointed: Spot | null, highlighted?: number): void {
  const { clientHeight, scrollTop: top } = scroller;
  const height = Math.min(scene.graph.rows.length * ROW_HEIGHT, clientHeight);
  const painter = new Painter(canvas, extent.clientWidth, height);
  const progress = transition?.progress() ?? 1;
  if (progress === 1) transition = null;
  const rows = rowsInSight(scene, top, clientHeight);
  for (const { y, caption, crowds, boxes } of rows) {
    painter.opacity = progress;
    if (caption) painter.caption(caption, y);
    for (const crowd of crowds) painter.crowd(crowd, y, crowd.matched);
    for (const box of boxes) {
      const moving = transition?.between(box, progress);
      const at = moving ?? box;
      painter.opacity = moving ? 1 : progress;
      painter.box(at, at.y, { ...box.look, highlighted: box.func === highlighted });
    }
  }
  onScreen = rows.flatMap((row) => row.boxes);
  const cursor = pointed ?? (document.activeElement === scroller ? homeSpot(scene) : null);
  if (cursor && !transition) painter.cursor(cursor.box, cursor.row * ROW_HEIGHT - top);
  canvas.style.cursor = pointed ? "pointer" : "";
  canvas.setAttribute("aria-busy", String(transition !== null));
  cancelAnimationFrame(nextFrame);
  if (transition) nextFrame = requestAnimationFrame(() => drawGraph(scene, pointed, highlighted));
}
