import { byId, element } from "../common/dom";
import { figureCells, shownName } from "./figures";
import { type DiffFunction, type Entry, rows } from "./model";
import { readState, type Update } from "./state";

const PAGE_ROWS = 100;

interface Column {
  key: string;
  heading: string;
  value(row: Entry): number | string;
}

const COLUMNS: Column[] = [
  ...(["total", "self"] as const).flatMap((part) =>
    (["before", "after", "change"] as const).map((figure) => ({
      key: `${part}-${figure}`,
      heading: `${part} ${figure}`,
      value: (row: Entry) => row[part][figure],
    })),
  ),
  { key: "status", heading: "status", value: (row) => row.total.status },
  { key: "module", heading: "module", value: (row) => row.func.module },
  { key: "function", heading: "function", value: (row) => row.func.names[0] },
];

let shownRows = PAGE_ROWS;

function sorted(entries: Entry[], sort: string): Entry[] {
  const column = COLUMNS.find(({ key }) => key === sort.replace(/^-/, ""));
  if (!column) return entries;
  const sign = sort.startsWith("-") ? -1 : 1;
  return entries.sort((first, second) => {
    const [a, b] = [column.value(first), column.value(second)];
    return sign * (Number(a > b) - Number(a < b));
  });
}

function rowOf({ func, total, self }: Entry, update: Update): HTMLElement {
  const name = func.names[0];
  const search = `^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
  const onclick = () => {
    update({ search: readState().search === search ? "" : search });
    byId("scroller").focus();
  };
  return element(
    "tr",
    {},
    ...figureCells(total),
    ...figureCells(self),
    element("td", {}, total.status),
    element("td", { className: "quiet" }, func.module),
    element("td", {}, element("button", { title: name, onclick }, shownName(func, name))),
  );
}

/** A heading sorts one way, then the other, then by the largest change again. */
export function bindTable(update: Update): void {
  for (const { key, heading } of COLUMNS) {
    const orders = key.includes("-") ? [`-${key}`, key, ""] : [key, `-${key}`, ""];
    const onclick = () => update({ sort: orders[(orders.indexOf(readState().sort) + 1) % 3] });
    byId("columns").append(element("th", { id: key }, element("button", { onclick }, heading)));
  }
  byId("more").addEventListener("click", () => {
    shownRows *= 5;
    update({});
  });
}

export function drawTable(sort: string, matches: Set<DiffFunction> | null, update: Update): void {
  for (const { key } of COLUMNS) {
    const order = sort === key ? "ascending" : sort === `-${key}` ? "descending" : "none";
    byId(key).setAttribute("aria-sort", order);
  }
  const wanted = rows.filter(({ func }) => matches?.has(func) ?? true);
  const shown = sorted(wanted, sort).slice(0, shownRows);
  byId("rows").replaceChildren(...shown.map((row) => rowOf(row, update)));
  byId("more").hidden = shown.length === wanted.length;
  byId("more").textContent = `Show more (${wanted.length - shown.length} left)`;
}
