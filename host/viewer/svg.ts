// Adds zoom and search to the picture that host/profiling/views/svg_picture.cc draws.

import { bindSearchKeys, byId, element } from "./common/dom";
import { fitLabel, matchText, parseQuery } from "./common/text";
import { sidesMatchText } from "./diff/matched";

interface Box {
  group: Element;
  depth: number;
  start: number;
  total: number;
  /** What a search counts: the total or, in a diff, the weights before and after. */
  weights: number[];
  /** Empty for what is no function. */
  name: string;
  labels: string[];
}

const graph = byId<SVGGElement>("graph");
const setting = (name: string) => Number(graph.dataset[name]);

// In preorder.
const boxes = Array.from(graph.children, (group): Box => {
  const numbers = (group.getAttribute("data-box") ?? "").split(" ").map(Number);
  const [depth, start, total, ...sides] = numbers;
  const [name, ...labels] = (group.getAttribute("data-names") ?? "").split("\n");
  return { group, depth, start, total, weights: sides.length > 0 ? sides : [total], name, labels };
});
const root = boxes[0];

const matched = element("span", { id: "matched" });
const reset = element("button", { id: "reset", disabled: true }, "Reset zoom");
const search = element("input", { id: "search", type: "search", placeholder: "Search (regex)" });

function svgElement(tag: string, attributes: Record<string, string | number>): Element {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  return document.documentElement.appendChild(made);
}

/** As text_columns in host/render/labels.cc. */
function columns(text: string): number {
  return Array.from(text).reduce((sum, character) => sum + (character >= "\u3000" ? 2 : 1), 0);
}

function place({ group, labels }: Box, x: number, width: number): void {
  const [, rect, text] = group.children;
  const room = (width - 2 * setting("inset")) / setting("column");
  rect.setAttribute("x", String(x));
  rect.setAttribute("width", String(width - Math.min(1, width / 4)));
  text.setAttribute("x", String(x + setting("inset")));
  text.textContent = room < 1 ? "" : fitLabel(labels, (label) => columns(label) <= room);
}

function zoomTo(target: Box): void {
  const scale = setting("width") / target.total;
  for (const box of boxes) {
    const shown = box.start < target.start + target.total && target.start < box.start + box.total;
    const caller = box.depth < target.depth;
    box.group.classList.toggle("hidden", !shown);
    box.group.classList.toggle("caller", caller);
    if (shown && caller) place(box, 0, setting("width"));
    else if (shown) place(box, (box.start - target.start) * scale, box.total * scale);
  }
  reset.disabled = target === root;
}

function highlight(text: string): void {
  const query = parseQuery(text);
  const weights = root.weights.map(() => 0);
  let countedUntil = 0;
  for (const box of boxes) {
    const match = text !== "" && box.name !== "" && query.matches(box.name);
    box.group.classList.toggle("match", match);
    if (match && box.start >= countedUntil) {
      box.weights.forEach((weight, side) => (weights[side] += weight));
      countedUntil = box.start + box.total;
    }
  }
  const scope = setting("omitted") > 0 ? " in the boxes drawn" : "";
  const share =
    weights.length > 1
      ? sidesMatchText(query, weights, root.weights)
      : matchText(query, weights[0], root.total);
  matched.textContent = text === "" ? "" : share + scope;
}

const controls = svgElement("foreignObject", { x: 880, y: 10, width: 306, height: 34 });
controls.append(element("div", { id: "controls" }, reset, search));
const result = svgElement("foreignObject", { x: 686, y: 44, width: 500, height: 24 });
result.append(element("div", { id: "result" }, matched));
const details = svgElement("text", { id: "details", x: 16, y: setting("top") - 10 });

const boxOf = (event: Event) => boxes.find((box) => box.group.contains(event.target as Node));
graph.classList.add("live");
graph.addEventListener("click", (event) => zoomTo(boxOf(event) ?? root));
graph.addEventListener("mouseover", (event) => {
  details.textContent = boxOf(event)?.group.firstElementChild?.textContent ?? "";
});
graph.addEventListener("mouseout", () => (details.textContent = ""));
reset.addEventListener("click", () => zoomTo(root));
search.addEventListener("input", () => highlight(search.value));
bindSearchKeys(search, () => zoomTo(root));
