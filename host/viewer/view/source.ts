// The pivot's source lines, under the graph of a page that embeds them.

import { byId, element, setText } from "../common/dom";
import { percentText } from "../common/text";
import { decodeSource, type Line, type Listing, listLines } from "../model/source";
import { NONE } from "../model/tree";
import type { Weights } from "../model/weights";
import { rememberLast, type Scene } from "../scene";

const CALLERS_TEXT = "This allocates for its callers, so these are their lines.";

const panel = byId("source");
const scroller = byId("source-scroller");
let embedded = document.querySelector("#source-data")?.textContent;
const sourceOf = rememberLast(decodeSource);

function costCell(weight: number, whole: number, ofFunction: number): HTMLElement {
  const title = weight > 0 ? weight.toLocaleString("en") : "";
  const cell = element("td", { className: "cost", title }, title && percentText(weight, whole));
  cell.style.setProperty("--share", `${(100 * weight) / ofFunction}%`);
  return cell;
}

function lineRow(line: Line, whole: number, ofFunction: number): HTMLElement {
  return element(
    "tr",
    {},
    costCell(line.self, whole, ofFunction),
    costCell(line.total, whole, ofFunction),
    element("td", { className: "number" }, line.number > 0 ? String(line.number) : "–"),
    element("td", { className: "code" }, line.number > 0 ? line.text : "(code with no line)"),
  );
}

function fileTable(listing: Listing, whole: number, ofFunction: number, hottest: number) {
  const { file, note, lines } = listing;
  const headings = ["Self", "Total", "Line"].map((text) => element("th", {}, text));
  headings.push(element("th", { className: "file", title: file }, file));
  const head = element("thead", {}, element("tr", {}, ...headings));
  if (note) head.append(element("tr", {}, element("td", { className: "note", colSpan: 4 }, note)));
  const rows = lines.map((line, index) => {
    const row = lineRow(line, whole, ofFunction);
    row.classList.toggle("hottest", line.total === hottest);
    row.classList.toggle("after-gap", index > 0 && lines[index - 1].number + 1 < line.number);
    return row;
  });
  return element("table", {}, head, element("tbody", {}, ...rows));
}

function emptyText(weights: Weights, pivot: number): string {
  if (pivot === NONE) return "Pivot on a function to see its hot source lines.";
  if (weights.ofFunction.total[pivot] === 0) return "No samples, and so no hot lines.";
  return "This has no line numbers. They come from a binary built with -g.";
}

const fillPanel = rememberLast((json: string, weights: Weights, pivot: number, hidden: boolean) => {
  const listings = pivot === NONE || hidden ? [] : listLines(sourceOf(json), weights, pivot);
  const remark = listings.some(({ isCallers }) => isCallers) ? CALLERS_TEXT : "";
  setText(byId("source-message"), listings.length > 0 ? remark : emptyText(weights, pivot));
  const hottest = Math.max(...listings.flatMap(({ lines }) => lines.map((line) => line.total)));
  const ofFunction = weights.ofFunction.total[pivot];
  scroller.hidden = listings.length === 0;
  scroller.replaceChildren(
    ...listings.map((listing) => fileTable(listing, weights.whole, ofFunction, hottest)),
  );
});

/** Only when the user has chosen something, since a live update must not scroll. */
const revealHottest = rememberLast((_choice: string, isHidden: boolean) => {
  const row = isHidden ? null : scroller.querySelector(".hottest")?.getBoundingClientRect();
  const sight = scroller.getBoundingClientRect();
  if (row) scroller.scrollTop += row.top - sight.top - sight.height / 2;
});

export function replaceSource(json: string): void {
  embedded = json;
}

/** Before the graph is placed, since the panel takes from its height. */
export function drawSource({ state, weights, pivot }: Scene): void {
  byId("show-source").hidden = !embedded;
  panel.hidden = !embedded || state.source === "hidden";
  if (!embedded) return;
  fillPanel(embedded, weights, pivot, panel.hidden);
  const { measure, from, to, pid, tid, cpu } = state;
  revealHottest([state.pivot, measure, from, to, pid, tid, cpu].join(), scroller.hidden);
}
