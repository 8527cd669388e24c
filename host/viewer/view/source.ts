// The pivot's source lines, under the graph of a page that embeds them.

import { byId, element, setText } from "../common/dom";
import { percentText } from "../common/text";
import { listSides, type Shown } from "../comparison/source";
import type { Comparison } from "../model/comparison";
import { decodeSource, type Line, type Listing, listLines } from "../model/source";
import { NONE } from "../model/tree";
import type { Weights } from "../model/weights";
import { rememberLast, type Scene } from "../scene";

const CALLERS_TEXT = "This allocates for its callers, so these are their lines.";

const panel = byId("source");
const scroller = byId("source-scroller");
let embedded = document.querySelector("#source-data")?.textContent;
const sourceOf = rememberLast(decodeSource);
const sourceBeforeOf = rememberLast(decodeSource);

function costCell(weight: number, whole: number, ofFunction: number): HTMLElement {
  const title = weight > 0 ? weight.toLocaleString("en") : "";
  const cell = element("td", { className: "cost", title }, title && percentText(weight, whole));
  cell.style.setProperty("--share", `${(100 * weight) / ofFunction}%`);
  return cell;
}

function plainListing(listing: Listing, { whole, ofFunction }: Weights, pivot: number): Shown {
  const cell = (weight: number) => costCell(weight, whole, ofFunction.total[pivot]);
  return {
    listing,
    label: "",
    headings: ["Self", "Total"],
    cells: ({ self, total }) => [cell(self), cell(total)],
    interest: ({ total }) => total,
  };
}

function lineRow(line: Line, figures: HTMLElement[]): HTMLElement {
  return element(
    "tr",
    {},
    ...figures,
    element("td", { className: "number" }, line.number > 0 ? String(line.number) : "–"),
    element("td", { className: "code" }, line.number > 0 ? line.text : "(code with no line)"),
  );
}

function fileTable(shown: Shown, most: number): HTMLElement {
  const { file, note, lines } = shown.listing;
  const headings = [...shown.headings, "Line"].map((text) => element("th", {}, text));
  headings.push(element("th", { className: "file", title: file }, shown.label + file));
  const head = element("thead", {}, element("tr", {}, ...headings));
  const colSpan = headings.length;
  if (note) head.append(element("tr", {}, element("td", { className: "note", colSpan }, note)));
  const rows = lines.map((line, index) => {
    const row = lineRow(line, shown.cells(line));
    row.classList.toggle("hottest", shown.interest(line) === most);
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

function listPivot(json: string, shown: Weights | Comparison, pivot: number): Shown[] {
  if ("sides" in shown) {
    const before = sourceBeforeOf(shown.drawn.profile.diff?.sourceBefore || json);
    return listSides(shown, [before, sourceOf(json)], pivot);
  }
  return listLines(sourceOf(json), shown, pivot).map((each) => plainListing(each, shown, pivot));
}

const fillPanel = rememberLast((json: string, of: Weights | Comparison, pivot: number) => {
  const listings = pivot === NONE ? [] : listPivot(json, of, pivot);
  const weights = "sides" in of ? of.drawn : of;
  const remark = listings.some(({ listing }) => listing.isCallers) ? CALLERS_TEXT : "";
  setText(byId("source-message"), listings.length > 0 ? remark : emptyText(weights, pivot));
  const most = Math.max(...listings.flatMap((each) => each.listing.lines.map(each.interest)));
  scroller.hidden = listings.length === 0;
  scroller.replaceChildren(...listings.map((each) => fileTable(each, most)));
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
export function drawSource({ state, weights, comparison, pivot }: Scene): void {
  byId("show-source").hidden = !embedded;
  panel.hidden = !embedded || state.source === "hidden";
  if (!embedded) return;
  fillPanel(embedded, comparison ?? weights, panel.hidden ? NONE : pivot);
  const { measure, from, to, pid, tid, cpu } = state;
  revealHottest([state.pivot, measure, from, to, pid, tid, cpu].join(), scroller.hidden);
}
