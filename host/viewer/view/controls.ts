// Makes the toolbar say what the state is.

import { byId, element, setText } from "../common/dom";
import { matchedText, matchText } from "../common/text";
import { sidesText } from "../model/change";
import type { Comparison } from "../model/comparison";
import { matchedWeight, type Matches } from "../model/search";
import { ROOT } from "../model/tree";
import { rememberLast, type Scene } from "../scene";
import type { State } from "../state";

export const CHOICES = ["view", "click"] as const;
export const PANELS = ["memory", "timeline", "table", "source"] as const;
export const searchBox = byId<HTMLInputElement>("search");

type Option = [value: string, text: string];

export function choiceButtons(setting: string): HTMLButtonElement[] {
  return [...byId(setting).querySelectorAll("button")];
}

/** A list with nothing to choose between is hidden, unless a URL has set it. */
function drawSelect(id: string, value: string, first: Option, others: Option[], least = 2): void {
  const select = byId<HTMLSelectElement>(id);
  select.hidden = others.length < least && value === "";
  const options = [first, ...others];
  if (!options.some(([other]) => other === value)) options.push([value, `${value} (no samples)`]);
  const shown = [...select.options].map((option) => [option.value, option.textContent]);
  if (shown.join() !== options.join()) {
    select.replaceChildren(...options.map(([value, text]) => element("option", { value }, text)));
  }
  if (select.value !== value) select.value = value;
  select.classList.toggle("set", value !== "");
}

function drawSelects({ state, profile, measure, census, filter }: Scene): void {
  // A diff matches by name, and its numbers are its own.
  const label = (id: number, name: string) => (profile.diff ? name : `${name} (${id})`);
  const numbered = (names: [number, string][]) =>
    names.sort(([a], [b]) => a - b).map(([id, name]): Option => [`${id}`, label(id, name)]);
  const threads = [...census.threads]
    .filter(([, { pid }]) => filter.pid === null || pid === filter.pid)
    .map(([tid, { name }]): [number, string] => [tid, name]);
  const [first, ...others] = profile.measures.map(({ name }): Option => [name, name]);
  const chosen = measure === profile.measures[0] ? "" : measure.name;
  drawSelect("measure", chosen, ["", first[1]], others, 1);
  drawSelect("pid", state.pid, ["", "All processes"], numbered([...census.processes]));
  drawSelect("tid", state.tid, ["", "All threads"], numbered(threads));
  const cpus = census.cpus.map((cpu): Option => [`${cpu}`, `CPU ${cpu}`]);
  drawSelect("cpu", state.cpu, ["", "All CPUs"], cpus);
}

/** Before the scene is made, since the table takes from the graph's width. */
export function showPanels(state: State): void {
  byId("table").hidden = state.table === "hidden";
  for (const panel of PANELS) {
    byId(`show-${panel}`).setAttribute("aria-pressed", String(state[panel] !== "hidden"));
  }
}

const searchResult = rememberLast((matches: Matches, whole: number, sides: Comparison | null) => {
  if (!sides) return matchText(matches.query, [matches.below[ROOT]], [whole]);
  const change = sides.of((side) => matchedWeight(matches, side));
  return matchedText(matches.query, change.before + change.after > 0 ? sidesText(change) : "");
});

export function drawControls(scene: Scene): void {
  const { state, matches, weights, census } = scene;
  drawSelects(scene);
  byId("show-memory").hidden = !scene.profile.memory;
  byId("show-timeline").hidden = !census.timed;
  for (const setting of CHOICES) {
    for (const button of choiceButtons(setting)) {
      button.setAttribute("aria-pressed", String(button.value === state[setting]));
    }
  }
  if (searchBox.value !== state.search) searchBox.value = state.search;
  setText(byId("matched"), matches ? searchResult(matches, weights.whole, scene.comparison) : "");
}
