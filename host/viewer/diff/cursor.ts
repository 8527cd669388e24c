// The box under the pointer or the keyboard, and its tooltip.

import { byId, element } from "../common/dom";
import { figureCells, shownName } from "./figures";
import { boxes, graph } from "./graph";
import { type Stack, stackAt } from "./model";

const tooltip = byId("tooltip");
let cursor: Stack | undefined;

function describe({ func, total, self }: Stack): HTMLElement[] {
  const heads = (...texts: string[]) => texts.map((text) => element("th", {}, text));
  const [before, after] = total.weights.map((weight) => weight.toLocaleString("en"));
  const status = total.status + (total.noise ? ", within noise" : "");
  const facts = [status, `weight ${before} → ${after}`, func.module].filter((fact) => fact !== "");
  return [
    element("strong", {}, shownName(func, func.names[0])),
    element("p", { className: "quiet" }, facts.join(" · ")),
    element(
      "table",
      {},
      element("tr", {}, ...heads("", "before", "after", "change")),
      element("tr", {}, ...heads("total"), ...figureCells(total)),
      element("tr", {}, ...heads("self"), ...figureCells(self)),
    ),
  ];
}

export function pointAt(stack: Stack | undefined, pointerX?: number): void {
  if (cursor) boxes.get(cursor)?.classList.remove("cursor");
  const box = stack && boxes.get(stack);
  cursor = box && stack;
  tooltip.hidden = !cursor;
  if (!cursor || !box) return;
  box.classList.add("cursor");
  if (pointerX === undefined) box.scrollIntoView({ block: "nearest" });
  tooltip.replaceChildren(...describe(cursor));
  tooltip.style.left = "0";
  const { left, top, bottom } = box.getBoundingClientRect();
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  tooltip.style.left = `${Math.max(0, Math.min(pointerX ?? left, innerWidth - width - 24))}px`;
  tooltip.style.top = `${bottom + height + 6 > innerHeight ? top - height - 6 : bottom + 6}px`;
}

function neighbour(from: Stack, key: string): Stack | undefined {
  if (key === "ArrowUp") return from.parent;
  if (key === "ArrowDown") return from.children.find((child) => boxes.has(child));
  const row = [...boxes.keys()].filter((stack) => stack.depth === from.depth);
  return row[row.indexOf(from) + (key === "ArrowLeft" ? -1 : 1)];
}

export function bindCursor(zoomed: () => Stack, zoomTo: (stack: Stack) => void): void {
  const under = (event: Event): Stack | undefined =>
    stackAt(Number((event.target as HTMLElement).dataset.stack));
  graph.addEventListener("mousemove", (event) => pointAt(under(event), event.clientX));
  graph.addEventListener("mouseleave", () => pointAt(undefined));
  graph.addEventListener("click", (event) => zoomTo(under(event) ?? zoomed()));

  const scroller = byId("scroller");
  scroller.addEventListener("blur", () => pointAt(undefined));
  scroller.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const from = cursor ?? zoomed();
    if (event.key.startsWith("Arrow")) {
      pointAt(neighbour(from, event.key) ?? from);
    } else if (event.key === "Enter" || event.key === "Backspace") {
      zoomTo(event.key === "Enter" ? from : (zoomed().parent ?? zoomed()));
      pointAt(zoomed());
    } else {
      return;
    }
    event.preventDefault();
  });
}
