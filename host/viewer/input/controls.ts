// The toolbar, and the keys that work everywhere.

import type { App } from "../app";
import { bindSearchKeys, byId } from "../common/dom";
import { ANY_TIME, hasRange, UNFILTERED, UNZOOMED, WHOLE_GRAPH } from "../state";
import { CHOICES, choiceButtons, PANELS, searchBox } from "../view/controls";
import { scroller } from "../view/graph";
import { bindSearch } from "./search";

function bindComparing(app: App): void {
  const toggle = () => {
    const { state } = app.scene();
    if (!hasRange(state)) return;
    const sort = /self|total/.test(state.sort) ? state.sort : "-self";
    app.update(state.compare === "rest" ? { compare: "" } : { compare: "rest", sort });
  };
  byId("compare").addEventListener("click", toggle);
  document.addEventListener("keydown", ({ key, target, altKey, ctrlKey, metaKey }) => {
    const isTyping = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
    if (key.toLowerCase() === "c" && !isTyping && !altKey && !ctrlKey && !metaKey) toggle();
  });
}

export function bindControls(app: App): void {
  const onClick = (id: string, act: () => void) => byId(id).addEventListener("click", act);
  const showWhole = () => {
    app.point(null);
    app.update(WHOLE_GRAPH);
    scroller.focus();
  };
  onClick("reset", showWhole);
  onClick("unzoom", () => app.update(UNZOOMED));
  onClick("clear-filters", () => app.update({ ...UNFILTERED, ...ANY_TIME }));
  bindComparing(app);
  bindSearchKeys(searchBox, showWhole);
  bindSearch(app);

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
