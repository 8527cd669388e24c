// The pointer and the keyboard in the graph.

import type { App } from "../app";
import type { Box } from "../layout";
import { ROOT } from "../model/tree";
import type { Spot } from "../rows";
import type { Scene } from "../scene";
import { type State, UNZOOMED } from "../state";
import { canvas, homeSpot, scroller, scrollToRow, spotAt } from "../view/graph";

function trailOf({ keys }: Scene, { tree, box }: Spot): string[] {
  return tree.trailTo(box.node).map((func) => keys.of(func));
}

function choose(scene: Scene, spot: Spot, zoom: boolean): Partial<State> {
  const { tree, box } = spot;
  if (box.node === ROOT) return UNZOOMED;
  if (!zoom) return { ...UNZOOMED, pivot: scene.keys.of(tree.func[box.node]) };
  return { zoom: trailOf(scene, spot), side: tree.direction === "callers" ? "callers" : "callees" };
}

/** A box lies wholly within its caller's span, and wholly outside any other in that row. */
function stacked(a: Box, b: Box): boolean {
  const [narrow, wide] = a.width < b.width ? [a, b] : [b, a];
  const middle = narrow.x + narrow.width / 2;
  return middle > wide.x && middle < wide.x + wide.width;
}

function neighbour({ graph: { rows } }: Scene, from: Spot, key: string): Spot {
  const step = key === "ArrowUp" || key === "ArrowLeft" ? -1 : 1;
  let { row } = from;
  let box: Box | undefined;
  if (key === "ArrowLeft" || key === "ArrowRight") {
    box = rows[row].boxes[rows[row].boxes.indexOf(from.box) + step];
  } else {
    row += rows[row + step]?.caption ? 2 * step : step;
    const touching = (rows[row]?.boxes ?? []).filter((other) => stacked(other, from.box));
    box = touching.sort((a, b) => b.width - a.width)[0];
  }
  return box ? { tree: rows[row].tree, row, box } : from;
}

function bindPointer(app: App): void {
  const cursorOf = ({ clientX: x, clientY: y }: MouseEvent) => ({ by: "pointer" as const, x, y });
  canvas.addEventListener("mousemove", (event) => app.point(cursorOf(event)));
  canvas.addEventListener("mouseleave", () => app.cursor()?.by === "pointer" && app.point(null));
  scroller.addEventListener("scroll", () => app.point(app.cursor()));
  canvas.addEventListener("click", (event) => {
    const scene = app.scene();
    const spot = spotAt(scene, cursorOf(event));
    // The second click of a double one would land on a box that has only just come there.
    if (!spot || event.detail > 1) return;
    // Another box is about to be under the pointer, and the user has not asked about that one.
    app.point(null);
    app.update(choose(scene, spot, event.shiftKey !== (scene.state.click === "zoom")));
  });
}

function bindKeyboard(app: App): void {
  const home = () => homeSpot(app.scene());
  const moveTo = (spot: Spot | null) => {
    if (!spot) return;
    scrollToRow(spot.row);
    const callers = spot.tree.direction === "callers";
    app.point({ by: "keys", callers, trail: trailOf(app.scene(), spot) });
  };
  scroller.addEventListener("keydown", (event) => {
    const scene = app.scene();
    const spot = spotAt(scene, app.cursor()) ?? home();
    if (!spot || event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key.startsWith("Arrow")) {
      moveTo(neighbour(scene, spot, event.key));
    } else if (event.key === "Enter" || event.key.toLowerCase() === "z") {
      app.update(choose(scene, spot, event.key !== "Enter" || event.shiftKey));
      moveTo(home());
    } else if (event.key === "Backspace") {
      const zoom = scene.state.zoom.slice(0, -1);
      app.update(scene.state.zoom.length === 0 ? { pivot: "" } : zoom.length ? { zoom } : UNZOOMED);
      moveTo(home());
    } else {
      return;
    }
    event.preventDefault();
  });
  scroller.addEventListener("keyup", (event) => event.key === "Tab" && moveTo(home()));
  for (const type of ["focus", "blur"]) {
    scroller.addEventListener(type, () => {
      const cursor = app.cursor();
      app.point(cursor?.by === "keys" ? null : cursor);
    });
  }
}

export function bindGraph(app: App): void {
  bindPointer(app);
  bindKeyboard(app);
}
