import { byId, element } from "../common/dom";
import { fitLabel } from "../common/text";
import { changeText, shownName } from "./figures";
import { data, type DiffFunction, type Stack } from "./model";

const ROW_HEIGHT = 20;
const LABEL_INSET = 4;
const MIN_BOX_WIDTH = 1;

export const graph = byId("graph");

/** What is drawn. Within a row, from left to right. */
export const boxes = new Map<Stack, HTMLElement>();

const ruler = element("canvas", {}).getContext("2d");
if (ruler) ruler.font = "600 12px system-ui, sans-serif";

function labelOf({ func, total }: Stack, room: number): string {
  if (room < 12) return "";
  const mark = { added: "+ ", removed: "− ", changed: "", same: "" }[total.status];
  const names = func.names.map((form) => mark + shownName(func, form));
  const figure = total.status === "same" ? "" : `  ${changeText(total)}`;
  const forms = names.flatMap((name) => [name + figure, name]);
  return fitLabel(forms, (text) => (ruler?.measureText(text).width ?? 0) <= room);
}

function place(className: string, depth: number, x: number, width: number): HTMLElement {
  const box = element("div", { className });
  const gap = Math.min(1, width / 4);
  box.style.cssText = `left:${x}px;top:${depth * ROW_HEIGHT}px;width:${width - gap}px`;
  return graph.appendChild(box);
}

const widthOf = ({ total }: Stack) => total.before + total.after;

export function drawGraph(zoom: Stack, matches: Set<DiffFunction> | null): void {
  const fullWidth = graph.clientWidth;
  const scale = fullWidth / widthOf(zoom);
  let deepest = 0;
  const draw = (stack: Stack, x: number, width: number) => {
    const box = place(stack.total.style, stack.depth, x, width);
    box.textContent = labelOf(stack, width - 2 * LABEL_INSET);
    box.dataset.stack = String(stack.index);
    if (matches) box.classList.add(matches.has(stack.func) ? "match" : "unmatched");
    boxes.set(stack, box);
    deepest = Math.max(deepest, stack.depth + 1);
    return box;
  };

  graph.replaceChildren();
  boxes.clear();
  if (data.emptyText) return graph.append(data.emptyText);
  for (let caller = zoom.parent; caller; caller = caller.parent) {
    draw(caller, 0, fullWidth).classList.add("caller");
  }
  const waiting = [{ stack: zoom, x: 0 }];
  for (const { stack, x } of waiting) {
    draw(stack, x, widthOf(stack) * scale);
    let next = x;
    let crowdWidth = 0;
    for (const child of stack.children) {
      const width = widthOf(child) * scale;
      if (width < MIN_BOX_WIDTH) {
        crowdWidth += width;
      } else {
        waiting.push({ stack: child, x: next });
        next += width;
      }
    }
    // Callees too narrow to draw stand together, since a gap would read as the caller's own time.
    if (crowdWidth >= MIN_BOX_WIDTH) {
      place("crowd", stack.depth + 1, next, crowdWidth).title = "Too narrow to draw; zoom in";
    }
  }
  graph.style.height = `${(deepest + 1) * ROW_HEIGHT}px`;
}
