// The parts of the page around the graph.

import { byId, element } from "../common/dom";
import { matchText, percentText } from "../common/text";
import { ROW_HEIGHT } from "../layout";
import { ROOT } from "../model/call_tree";
import { Kind, type Measure, type Profile } from "../model/profile";
import type { Scene } from "../scene";
import { type Look, Painter } from "./painter";

const SWATCH_WIDTH = 23;

export function showMessage(text: string): void {
  byId("message").textContent = text;
}

export function drawHeader(profile: Profile, measure: Measure): void {
  byId("title").textContent = profile.title;
  byId("board").textContent = profile.board;
  byId("summary").textContent = measure.summary;
  const count = measure.caveats.length;
  byId("caveats").hidden = count === 0;
  byId("caveat-count").textContent = `${count} ${count === 1 ? "note" : "notes"} on this profile`;
  byId("caveat-list").replaceChildren(...measure.caveats.map((text) => element("li", {}, text)));
}

export function drawToolbar({ profile, tree, zoom, matches }: Scene): void {
  const whole = tree.total[ROOT];
  const name = profile.functions[tree.func[zoom]].names[0];
  const set = (id: string, text: string) => {
    if (byId(id).textContent !== text) byId(id).textContent = text;
  };
  byId<HTMLButtonElement>("reset").disabled = zoom === ROOT;
  set("zoomed", zoom === ROOT ? "" : `${percentText(tree.total[zoom], whole)} in ${name}`);
  set("matched", matches ? matchText(matches.query, matches.weight[ROOT], whole) : "");
  set("message", whole === 0 ? "No samples were recorded." : "");
}

export function drawLegend(): void {
  const func = (kind: Kind, kernel = false) => ({ names: [""], module: "", kind, kernel });
  const looks: [string, Look][] = [
    ["function", { func: func(Kind.Code) }],
    ["inlined", { func: func(Kind.Code), inlined: true }],
    ["kernel", { func: func(Kind.Code, true) }],
    ["no symbol", { func: func(Kind.Unnamed) }],
    ["cut stack", { func: func(Kind.Truncated) }],
    ["thread", { func: func(Kind.Thread) }],
    ["match", { func: func(Kind.Code), matched: true }],
  ];
  const items = looks.map(([text, look]) => {
    const swatch = element("canvas", {});
    new Painter(swatch, SWATCH_WIDTH, ROW_HEIGHT).box({ x: 0, width: SWATCH_WIDTH }, 0, look);
    return element("li", {}, swatch, text);
  });
  byId("legend").replaceChildren(...items);
}
