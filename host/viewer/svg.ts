// Adds zoom and search to the picture that host/profiling/views/svg_picture.cc draws.

import { bindMatchKeys, bindSearchKeys, byId, element } from "./common/dom";
import { type Forms, type Group, parseQuery } from "./common/query";
import { fitLabel, matchText } from "./common/text";
import { CONTROLS_WIDTH, fitFrame, MARGIN, svgElement } from "./svg_frame";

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
let zoomed = root;
let graphWidth = setting("width");

const matched = element("span", { id: "matched" });
const reset = element("button", { id: "reset", disabled: true }, "Reset zoom");
const search = element("input", { id: "search", type: "search", placeholder: "Name or regex" });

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
  zoomed = target;
  const scale = graphWidth / target.total;
  for (const box of boxes) {
    const shown = box.start < target.start + target.total && target.start < box.start + box.total;
    const caller = box.depth < target.depth;
    box.group.classList.toggle("hidden", !shown);
    box.group.classList.toggle("caller", caller);
    if (shown && caller) place(box, 0, graphWidth);
    else if (shown) place(box, (box.start - target.start) * scale, box.total * scale);
  }
  reset.disabled = target === root;
}

/** Null if it is not in that group. The picture does not list modules. */
function formsIn(group: Group, { name, labels, depth }: Box): Forms | null {
  if (name !== "") return group === "functions" ? [name, ...labels] : null;
  return group === "threads" && depth > 0 ? labels : null;
}

function highlight(text: string): void {
  const query = parseQuery(text, (group) =>
    boxes.map((box) => formsIn(group, box)).filter((forms) => forms !== null),
  );
  const weights = root.weights.map(() => 0);
  let countedUntil = 0;
  for (const box of boxes) {
    const forms = formsIn(query.group, box);
    const match = text !== "" && !!forms && query.matches(forms);
    box.group.classList.toggle("match", match);
    if (match && box.start >= countedUntil) {
      box.weights.forEach((weight, side) => (weights[side] += weight));
      countedUntil = box.start + box.total;
    }
  }
  const scope = setting("omitted") > 0 ? " in the boxes drawn" : "";
  const share = matchText(query, weights, root.weights);
  matched.textContent = text === "" ? "" : share + scope;
}

/** Those of just that name come first, and then the widest. */
function matchesInOrder(): Box[] {
  const exactness = ({ labels }: Box) => Number(labels.includes(search.value));
  return boxes
    .filter(({ group }) => group.classList.contains("match"))
    .sort((a, b) => exactness(b) - exactness(a) || b.total - a.total);
}

const controls = svgElement("foreignObject", { y: 10, width: CONTROLS_WIDTH, height: 34 });
controls.append(element("div", { id: "controls" }, reset, search));
const result = svgElement("foreignObject", { x: MARGIN, height: 22, "pointer-events": "none" });
result.append(element("div", { id: "result" }, matched));
const details = svgElement("text", { id: "details", x: MARGIN });
document.documentElement.append(controls, details, result);

function fitWindow(): void {
  const { width, drop } = fitFrame();
  controls.setAttribute("x", String(MARGIN + width - CONTROLS_WIDTH + 2));
  result.setAttribute("y", String(setting("top") + drop - 24));
  result.setAttribute("width", String(width + 2));
  details.setAttribute("y", String(setting("top") + drop - 10));
  if (width === graphWidth) return;
  graphWidth = width;
  zoomTo(zoomed);
}

fitWindow();
addEventListener("resize", fitWindow);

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
bindMatchKeys(search, matchesInOrder, zoomTo);
