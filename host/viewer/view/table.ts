// The function table. Only the rows in sight exist.

import { byId, element, setText } from "../common/dom";
import { percentText } from "../common/text";
import { diffJson } from "../comparison/embedded";
import { changeSentence, changeText, sidesText, standingOf, valueText } from "../model/change";
import type { Comparison } from "../model/comparison";
import { moduleName } from "../model/profile";
import { statesSuffix } from "../model/states";
import type { Costs, Weights } from "../model/weights";
import { rememberLast, type Scene } from "../scene";
import { scrollIntoSight } from "./canvas";
import { isPrinting } from "./paper";

const ROW_HEIGHT = 22;
const CHARACTER_WIDTH = 7;
const MIN_FIGURE_WIDTH = 66;
const PRINTED_ROWS = 40;

const table = byId("table");
const body = byId("table-rows");
export const tableScroller = byId("table-scroller");
const COSTS = ["self", "total"] as const;

function sideHeadings(cost: keyof Costs): HTMLElement[] {
  return ["before", "after"].map((side) => {
    const value = `${cost}-${side}`;
    const button = element("button", { value }, `${cost === "self" ? "Self" : "Total"} ${side}`);
    return element("div", { className: `side ${value}`, role: "columnheader" }, button);
  });
}

if (diffJson) byId("name-heading").before(...COSTS.flatMap(sideHeadings));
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
  const cells = sortButtons.map(({ parentElement }) =>
    element("span", { className: parentElement?.className, role: "gridcell" }),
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

function fillChanges(cells: HTMLElement[], comparison: Comparison, id: number): void {
  COSTS.forEach((cost, place) => {
    const change = comparison.ofFunction(id, cost);
    const { figures, before, after, points } = change;
    const cell = cells[place];
    setText(cell, before + after > 0 ? changeText(change) : "–");
    cell.style.setProperty("--share", `${Math.abs(points)}%`);
    cell.title = `${sidesText(change)}; change: ${changeSentence(change)}`;
    cell.dataset.change = standingOf(change);
    cells.slice(2 + 2 * place, 4 + 2 * place).forEach((side, index) => {
      const value = [before, after][index];
      setText(side, value > 0 ? valueText(figures, value) : "–");
    });
  });
}

function fillCells(row: Element, shown: Weights | Comparison, id: number, nameLength: number) {
  const func = ("sides" in shown ? shown.drawn : shown).profile.functions[id];
  const cells = [...(row.children as Iterable<HTMLElement>)];
  const [name, module] = cells.splice(-2);
  if ("sides" in shown) fillChanges(cells, shown, id);
  else COSTS.forEach((cost, place) => fillCost(cells[place], shown, id, cost));
  const standing = cells[1].dataset.change;
  if (standing === "added" || standing === "removed") name.dataset.status = standing;
  else delete name.dataset.status;
  const short = func.names.find((form) => form.length <= nameLength);
  const state = statesSuffix("sides" in shown ? shown.drawn : shown, id);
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
  table.dataset.cost = sort.includes("self") ? "self" : "total";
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

/** Amounts, unlike shares, can have any number of digits. */
function sizeFigures(comparison: Comparison): void {
  const { figures, before, after } = comparison.of(({ whole }) => whole);
  const characters = `~+${valueText(figures, Math.max(before, after))}`.length;
  const width = Math.max(MIN_FIGURE_WIDTH, CHARACTER_WIDTH * (characters + 1));
  table.style.setProperty("--figure", `${width}px`);
}

export function drawTable(scene: Scene, highlighted?: number): void {
  if (table.hidden) return;
  const { weights, comparison, ranking, state, pivot } = scene;
  table.classList.toggle("compares", !!comparison);
  if (comparison?.terms.figures.unit) sizeFigures(comparison);
  table.classList.toggle("no-modules", !scene.profile.functions.some((func) => func.module));
  sizeBody(scene);
  const first = isPrinting() ? 0 : Math.max(0, Math.floor(tableScroller.scrollTop / ROW_HEIGHT));
  const room = isPrinting() ? PRINTED_ROWS : rowsInSight() + 2;
  const count = Math.max(0, Math.min(ranking.length - first, room));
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
