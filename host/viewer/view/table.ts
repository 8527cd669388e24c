// The function table. Only the rows in sight exist.

import { byId, element, setText } from "../common/dom";
import { percentText } from "../common/text";
import { moduleName } from "../model/profile";
import type { Scene } from "../scene";
import { scrollIntoSight } from "./canvas";

const ROW_HEIGHT = 22;
const MAX_NAME_LENGTH = 32;

const table = byId("table");
const body = byId("table-rows");
export const tableScroller = byId("table-scroller");
export const sortButtons = [...table.querySelectorAll("button")];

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

function fillRow(row: HTMLElement, { profile, weights, ranking, pivot }: Scene, place: number) {
  const id = ranking[place];
  const func = profile.functions[id];
  const [self, total, name, module] = row.children as Iterable<HTMLElement>;
  for (const [cell, costs] of [[self, "self"] as const, [total, "total"] as const]) {
    const weight = weights.ofFunction[costs][id];
    setText(cell, weight > 0 ? percentText(weight, weights.whole) : "–");
    cell.style.setProperty("--share", `${(100 * weight) / weights.whole}%`);
    cell.title = weight.toLocaleString("en");
  }
  const short = func.names.find((form) => form.length <= MAX_NAME_LENGTH);
  setText(name, short ?? func.names[func.names.length - 1]);
  setText(module, moduleName(func));
  name.title = func.names[0];
  module.title = func.module;
  row.id = `function-${id}`;
  row.style.top = `${place * ROW_HEIGHT}px`;
  row.setAttribute("aria-rowindex", String(place + 2));
  row.setAttribute("aria-selected", String(id === pivot));
}

function drawHeadings({ state, ranking, profile }: Scene): void {
  const orders = (column: string) => ({ [column]: "ascending", [`-${column}`]: "descending" });
  for (const { value, parentElement } of sortButtons) {
    parentElement?.setAttribute("aria-sort", orders(value)[state.sort] ?? "none");
  }
  table.classList.toggle("no-modules", !profile.functions.some((func) => func.module));
  table.setAttribute("aria-rowcount", String(ranking.length + 1));
  setText(byId("function-count"), ranking.length.toLocaleString("en"));
}

export function drawTable(scene: Scene, highlighted?: number): void {
  if (table.hidden) return;
  const { ranking } = scene;
  drawHeadings(scene);
  sizeBody(scene);
  const first = Math.max(0, Math.floor(tableScroller.scrollTop / ROW_HEIGHT));
  const count = Math.max(0, Math.min(ranking.length - first, rowsInSight() + 2));
  while (body.children.length < count) body.append(newRow());
  while (body.children.length > count) body.lastElementChild?.remove();
  tableScroller.removeAttribute("aria-activedescendant");
  for (const [index, row] of [...(body.children as Iterable<HTMLElement>)].entries()) {
    fillRow(row, scene, first + index);
    if (row.classList.toggle("pointed", ranking[first + index] === highlighted)) {
      tableScroller.setAttribute("aria-activedescendant", row.id);
    }
  }
}
