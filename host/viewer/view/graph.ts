import { byId } from "../common/dom";
import { boxOf, isCrowded, ROW_HEIGHT } from "../layout";
import type { Scene } from "../scene";
import { Painter } from "./painter";

// The canvas covers only the rows in sight and stays put while its tall parent scrolls, since
// browsers refuse a canvas as high as a deep stack.
export const scroller = byId("scroller");
export const canvas = byId<HTMLCanvasElement>("graph");
export const extent = byId("extent");

export function drawGraph({ profile, tree, zoom, matches, layout, cursor }: Scene): void {
  const height = layout.length * ROW_HEIGHT;
  extent.style.height = `${height}px`;
  const { clientHeight, scrollTop: top } = scroller;
  const painter = new Painter(canvas, extent.clientWidth, Math.min(height, clientHeight));
  const end = Math.min(layout.length, Math.ceil((top + clientHeight) / ROW_HEIGHT));
  for (let depth = Math.max(0, Math.floor(top / ROW_HEIGHT)); depth < end; depth++) {
    const y = depth * ROW_HEIGHT - top;
    for (const crowd of layout[depth].crowds) {
      painter.crowd(crowd, y, !!matches && crowd.nodes.some((node) => matches.weight[node] > 0));
    }
    for (const box of layout[depth].boxes) {
      if (isCrowded(box)) continue;
      const func = tree.func[box.node];
      painter.box(box, y, {
        func: profile.functions[func],
        inlined: tree.inlined[box.node] === tree.total[box.node],
        matched: matches?.matched[func],
        faded: depth < tree.depth[zoom],
      });
    }
  }
  const pointed = cursor && boxOf(layout, tree, cursor.node);
  if (pointed) painter.cursor(pointed, tree.depth[pointed.node] * ROW_HEIGHT - top);
}

export function scrollToRow(depth: number): void {
  const top = depth * ROW_HEIGHT;
  const least = top + 2 * ROW_HEIGHT - scroller.clientHeight;
  scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, least), top - ROW_HEIGHT);
}
