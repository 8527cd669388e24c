// The diff's page: the URL's state -> drawing, and input -> state.

import { bindSearchKeys, byId, element } from "../common/dom";
import { parseQuery } from "../common/query";
import { bindCursor, pointAt } from "./cursor";
import { drawGraph } from "./graph";
import { sidesMatchText } from "./matched";
import { data, root, type Stack, stackAt, weightsThrough } from "./model";
import { readState, type Update, writeState } from "./state";
import { bindTable, drawTable } from "./table";

const searchBox = byId<HTMLInputElement>("search");
const reset = byId<HTMLButtonElement>("reset");

const zoomed = () => stackAt(Number(readState().zoom)) ?? root;

function draw(): void {
  const { search, sort } = readState();
  const query = parseQuery(search, () => data.functions.map(({ names }) => names));
  const found = data.functions.filter((func) => func.searched && query.matches(func.names));
  const matches = search === "" ? null : new Set(found);
  if (searchBox.value !== search) searchBox.value = search;
  byId("matched").textContent =
    matches && sidesMatchText(query, weightsThrough(matches), root.total.weights);
  reset.disabled = zoomed() === root;
  byId("zoomed").textContent = reset.disabled ? "" : `Zoomed to ${zoomed().func.names[0]}`;
  pointAt(undefined);
  drawGraph(zoomed(), matches);
  drawTable(sort, matches, update);
}

const update: Update = (change) => {
  const typing = document.activeElement === searchBox && readState().search !== "";
  writeState(change, typing && "search" in change);
  draw();
};

const zoomTo = (stack: Stack) => update({ zoom: stack === root ? "" : String(stack.index) });

byId("title").textContent = data.title;
byId("sides").append(...data.sides.map((line) => element("p", {}, line)));
byId("caveats").hidden = data.caveats.length === 0;
byId("caveat-list").append(...data.caveats.map((text) => element("li", {}, text)));
for (const [className, text] of data.legend) {
  byId("legend").append(element("li", { className }, text));
}
byId("explanation").textContent = data.explanation;

bindTable(update);
bindCursor(zoomed, zoomTo);
bindSearchKeys(searchBox, () => zoomTo(root));
searchBox.addEventListener("input", () => update({ search: searchBox.value }));
reset.addEventListener("click", () => zoomTo(root));
addEventListener("popstate", draw);
addEventListener("resize", draw);
draw();
byId("scroller").focus();
document.body.setAttribute("aria-busy", "false");
