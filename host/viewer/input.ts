// Turns the pointer and the keyboard into changes of state.

import { bindSearchKeys, byId } from "./common/dom";
import { type Box, boxAt, boxesAt } from "./layout";
import type { Scene } from "./scene";
import type { Update } from "./state";
import { canvas, scroller, scrollToRow } from "./view/graph";

function widest(boxes: Box[]): Box | undefined {
  return [...boxes].sort((a, b) => b.width - a.width)[0];
}

function neighbour({ tree, layout }: Scene, node: number, key: string): Box | undefined {
  const row = (offset: number) => boxesAt(layout, tree.depth[node] + offset);
  if (key === "ArrowUp") return row(-1).find((box) => box.node === tree.parent[node]);
  if (key === "ArrowDown") return widest(row(1).filter((box) => tree.parent[box.node] === node));
  const index = row(0).findIndex((box) => box.node === node);
  return row(0)[index + (key === "ArrowLeft" ? -1 : 1)];
}

function bindPointer(scene: () => Scene, update: Update): void {
  const boxUnder = (event: MouseEvent) => {
    const { left, top } = scroller.getBoundingClientRect();
    return boxAt(scene().layout, event.clientX - left, event.clientY - top + scroller.scrollTop);
  };
  const point = (event: MouseEvent) => {
    const box = boxUnder(event);
    canvas.style.cursor = box ? "pointer" : "";
    const pointer = { x: event.clientX, y: event.clientY };
    update({ cursor: box ? { node: box.node, pointer } : null });
  };
  const leave = () => update(scene().cursor?.pointer ? { cursor: null } : {});
  canvas.addEventListener("mousemove", point);
  canvas.addEventListener("mouseleave", leave);
  scroller.addEventListener("scroll", leave);
  canvas.addEventListener("click", (event) => {
    const box = boxUnder(event);
    if (box) update({ zoom: scene().tree.pathTo(box.node) });
    point(event);
  });
}

function bindKeyboard(scene: () => Scene, update: Update): void {
  const moveTo = (node: number) => {
    update({ cursor: { node } });
    scrollToRow(scene().tree.depth[node]);
  };
  scroller.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const { tree, zoom, cursor } = scene();
    const node = cursor?.node ?? zoom;
    if (event.key.startsWith("Arrow")) {
      moveTo(neighbour(scene(), node, event.key)?.node ?? node);
    } else if (event.key === "Enter") {
      update({ zoom: tree.pathTo(node) });
    } else if (event.key === "Backspace") {
      update({ zoom: tree.pathTo(zoom).slice(0, -1) });
      moveTo(scene().zoom);
    } else {
      return;
    }
    event.preventDefault();
  });
  scroller.addEventListener("blur", () => update({ cursor: null }));
}

export function bindInput(scene: () => Scene, update: Update): void {
  const search = byId<HTMLInputElement>("search");
  const resetZoom = () => {
    update({ zoom: [], cursor: null });
    scroller.scrollTop = 0;
    scroller.focus();
  };
  search.addEventListener("input", () => update({ search: search.value }));
  byId("reset").addEventListener("click", resetZoom);
  bindSearchKeys(search, resetZoom);
  bindPointer(scene, update);
  bindKeyboard(scene, update);
}
