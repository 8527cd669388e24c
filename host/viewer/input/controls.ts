// The toolbar, and the keys that work everywhere.

import type { App } from "../app";
import { bindSearchKeys, byId } from "../common/dom";
import { UNFILTERED, UNZOOMED, WHOLE_GRAPH } from "../state";
import { CHOICES, choiceButtons, PANELS, searchBox } from "../view/controls";
import { scroller } from "../view/graph";

export function bindControls(app: App): void {
  const onClick = (id: string, act: () => void) => byId(id).addEventListener("click", act);
  const showWhole = () => {
    app.point(null);
    app.update(WHOLE_GRAPH);
    scroller.focus();
  };
  onClick("reset", showWhole);
  onClick("unzoom", () => app.update(UNZOOMED));
  onClick("clear-filters", () => app.update(UNFILTERED));
  bindSearchKeys(searchBox, showWhole);
  searchBox.addEventListener("input", () => app.update({ search: searchBox.value }, "run"));

  for (const setting of ["measure", "tid", "cpu"]) {
    const select = byId<HTMLSelectElement>(setting);
    select.addEventListener("change", () => app.update({ [setting]: select.value }));
  }
  const process = byId<HTMLSelectElement>("pid");
  process.addEventListener("change", () => app.update({ pid: process.value, tid: "" }));

  for (const setting of CHOICES) {
    for (const button of choiceButtons(setting)) {
      const change = { ...(setting === "view" ? WHOLE_GRAPH : {}), [setting]: button.value };
      button.addEventListener("click", () => app.update(change));
    }
  }
  for (const panel of PANELS) {
    onClick(`show-${panel}`, () =>
      app.update({ [panel]: app.scene().state[panel] === "hidden" ? "shown" : "hidden" }),
    );
  }
}
