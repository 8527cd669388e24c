// The pane that takes the graph's place: the unusual waits, and the selected one.

import { byId, element, setText } from "../../common/dom";
import { NONE } from "../../model/tree";
import { keyOfWait, neighbourOf } from "../model/waits";
import type { LatencyScene } from "../scene";
import { waitParts, waitTitle } from "./wait_details";

/** Leaves equal words alone, so that an update of a live page keeps the focus and what is open. */
function fill(target: HTMLElement, parts: (Node | string)[]): void {
  const made = element("div", {}, ...parts);
  const keys = (within: HTMLElement) => [...within.querySelectorAll("button")].map((b) => b.value);
  if (made.textContent === target.textContent && keys(made).join() === keys(target).join()) return;
  target.replaceChildren(...made.childNodes);
}

function drawUnusual(scene: LatencyScene): void {
  const { unusual } = scene.latency;
  const list = byId("unusual-list");
  const items = unusual.map(({ wait, sentence, times }) => {
    const often = times > 1 ? `(the worst of ${times.toLocaleString("en")})` : "";
    const parts = [sentence, " ", element("span", { className: "aside" }, often)];
    return element("li", {}, element("button", { value: keyOfWait(scene, wait) }, ...parts));
  });
  fill(list, items);
  list.querySelectorAll("button").forEach((button, place) => {
    button.ariaCurrent = String(unusual[place].wait === scene.wait);
  });
  byId("no-unusual").hidden = unusual.length > 0;
}

export function drawWaits(scene: LatencyScene): void {
  const { latency, wait, page } = scene;
  const hasWaits = latency.waits.start.length > 0;
  const isShown = hasWaits && page.state.pane === "waits" && page.state.timeline !== "hidden";
  document.body.classList.toggle("shows-waits", isShown);
  byId("pane").hidden = !hasWaits;
  for (const button of byId("pane").querySelectorAll("button")) {
    button.ariaPressed = String((button.value === "waits") === isShown);
  }
  const { length } = latency.unusual;
  setText(byId("show-waits"), length > 0 ? "Unusual waits" : "Waits");
  byId("show-waits").classList.toggle("unusual", length > 0);
  if (!isShown) return;
  drawUnusual(scene);
  byId("no-wait").hidden = wait !== NONE;
  byId("wait-head").hidden = byId("wait-body").hidden = wait === NONE;
  if (wait === NONE) return;
  setText(byId("wait-title"), waitTitle(scene, wait));
  fill(byId("wait-body"), waitParts(scene, wait));
  byId<HTMLButtonElement>("previous-wait").disabled = neighbourOf(scene, wait, -1) === NONE;
  byId<HTMLButtonElement>("next-wait").disabled = neighbourOf(scene, wait, 1) === NONE;
}
