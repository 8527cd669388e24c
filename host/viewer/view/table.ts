// The function table. Only the rows in sight exist.

import { byId, element, setText } from "../common/dom";
import { percentText } from "../common/text";
import { changeText, type Comparison } from "../model/comparison";
import { moduleName } from "../model/profile";
import { statesSuffix } from "../model/states";
import type { Costs, Weights } from "../model/weights";
import { rememberLast, type Scene } from "../scene";
import { scrollIntoSight } from "./canvas";

const ROW_HEIGHT = 22;
const CHARACTER_WIDTH = 7;

const table = byId("table");
const body = byId("table-rows");
export const tableScroller = byId("table-scroller");
export const sortButtons = [...table.querySelectorAll("button")];

const rows = () => [...(body.children as Iterable<HTMLElement>)];

export function rowsInSight(): number {
  return Math.floor(tableScroller.clientHeight / ROW_HEIGHT);
}

export function functionAt({ ranking }: Scene, clientY: number): number | undefined {
  return ranking[Math.floor((clientY - body.getBoundingClientRect().top) / ROW_HEIGHT)];
}

function sizeBody({ ranking }: Scene): void {
  body.style.height = `${ranking.length * ROW_HEIGHT}px`;
}

export function revealInTable(scene: Scene, func: number): void {
  const place = scene.ranking.indexOf(func);
  sizeBody(scene);
  if (place >= 0) scrollIntoSight(tableScroller, place * ROW_HEIGHT, (place + 1) * ROW_HEIGHT);
}

function newRow(): HTMLElement {
  const cells = sortButtons.map(({ value }) =>
    element("span", { className: value, role: "gridcell" }),
  );
  return element("div", { role: "row" }, ...cells);
}

function fillCost(cell: HTMLElement, weights: Weights, id: number, cost: keyof Costs): void {
  const weight = weights.ofFunction[cost][id];
  setText(cell, weight > 0 ? percentText(weight, weights.whole) : "–");
  cell.style.setProperty("--share", `${(100 * weight) / weights.whole}%`);
  cell.title = weight.toLocaleString("en");
  delete cell.dataset.change;
}

function fillChange(cell: HTMLElement, sides: Comparison, id: number, cost: keyof Costs): void {
  const change = sides.ofFunction(id, cost);
  const { before, after, points, isNoise } = change;
  setText(cell, before + after > 0 ? changeText(change) : "–");
  cell.style.setProperty("--share", `${Math.abs(points)}%`);
  const [was, is] = [percentText(before, 1), percentText(after, 1)];
  cell.title = `${is} in ${sides.after.name}, ${was} in ${sides.before.name}`;
  cell.dataset.change = isNoise || points === 0 ? "quiet" : points > 0 ? "grew" : "shrank";
}

function fillCells(row: Element, shown: Weights | Comparison, id: number, nameLength: number) {
  const func = ("after" in shown ? shown.after.weights : shown).profile.functions[id];
  const [self, total, name, module] = row.children as Iterable<HTMLElement>;
  for (const [cell, cost] of [[self, "self"] as const, [total, "total"] as const]) {
    if ("after" in shown) fillChange(cell, shown, id, cost);
    else fillCost(cell, shown, id, cost);
  }
  const short = func.names.find((form) => form.length <= nameLength);
  const state = statesSuffix("after" in shown ? shown.after.weights : shown, id);
  setText(name, (short ?? func.names[func.names.length - 1]) + state);
  setText(module, moduleName(func));
  name.title = func.names[0];
  module.title = func.module;
  row.id = `function-${id}`;
}

function drawHeadings(ranking: number[], sort: string): void {
  const orders = (column: string) => ({ [column]: "ascending", [`-${column}`]: "descending" });
  for (const { value, parentElement } of sortButtons) {
    parentElement?.setAttribute("aria-sort", orders(value)[sort] ?? "none");
  }
  table.setAttribute("aria-rowcount", String(ranking.length + 1));
  setText(byId("function-count"), ranking.length.toLocaleString("en"));
}

const fillTable = rememberLast(
  (
    shown: Weights | Comparison,
    ranking: number[],
    sort: string,
    first: number,
    count: number,
    px: number,
  ) => {
    drawHeadings(ranking, sort);
    while (body.children.length < count) body.append(newRow());
    while (body.children.length > count) body.lastElementChild?.remove();
    rows().forEach((row, index) => {
      fillCells(row, shown, ranking[first + index], px / CHARACTER_WIDTH);
      row.style.top = `${(first + index) * ROW_HEIGHT}px`;
      row.setAttribute("aria-rowindex", String(first + index + 2));
    });
  },
);

export function drawTable(scene: Scene, highlighted?: number): void {
  if (table.hidden) return;
  const { weights, comparison, ranking, state, pivot } = scene;
  table.classList.toggle("compares", !!comparison);
  table.classList.toggle("no-modules", !scene.profile.functions.some((func) => func.module));
  sizeBody(scene);
  const first = Math.max(0, Math.floor(tableScroller.scrollTop / ROW_HEIGHT));
  const count = Math.max(0, Math.min(ranking.length - first, rowsInSight() + 2));
  const nameWidth = byId("name-heading").clientWidth;
  fillTable(comparison ?? weights, ranking, state.sort, first, count, nameWidth);
  tableScroller.removeAttribute("aria-activedescendant");
  rows().forEach((row, index) => {
    row.setAttribute("aria-selected", String(ranking[first + index] === pivot));
    if (row.classList.toggle("pointed", ranking[first + index] === highlighted)) {
      tableScroller.setAttribute("aria-activedescendant", row.id);
    }
  });
}
