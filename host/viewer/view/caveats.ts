// The header's notes: those that matter most, and the rest behind a second fold.

import { byId, element, setText } from "../common/dom";
import type { Measure } from "../model/profile";

function fill(list: Element, texts: string[]): void {
  if (list.textContent === texts.join("")) return;
  list.replaceChildren(...texts.map((text) => element("li", {}, text)));
}

export function listCaveats({ caveats, moreCaveats }: Measure): void {
  const count = `${caveats.length} ${caveats.length === 1 ? "note" : "notes"}`;
  byId("caveats").hidden = caveats.length === 0 && !moreCaveats;
  setText(byId("caveat-count"), caveats.length > 0 ? count : (moreCaveats?.count ?? ""));
  setText(byId("caveat-line"), caveats.join(" · "));
  // With nothing above them, the rest need no fold of their own.
  fill(byId("caveat-list"), caveats.length > 0 ? caveats : (moreCaveats?.texts ?? []));
  const folded = caveats.length > 0 ? moreCaveats : undefined;
  byId("more-caveats").hidden = !folded;
  setText(byId("more-caveat-count"), folded?.count ?? "");
  fill(byId("more-caveat-list"), folded?.texts ?? []);
}
