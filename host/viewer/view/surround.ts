// The words around the graph: the header, where the user is, and the legend.

import { byId, element, setText } from "../common/dom";
import { percentText } from "../common/text";
import { changeLegend } from "../comparison/legend";
import { costsText, oneSidedText } from "../comparison/words";
import { chosenText } from "../latency/view/words";
import { ROW_HEIGHT } from "../layout";
import { sidesText } from "../model/change";
import type { Comparison } from "../model/comparison";
import { NONE, ROOT } from "../model/tree";
import { Kind, type Measure, type Profile } from "../model/profile";
import type { Weights } from "../model/weights";
import { rememberLast, type Scene } from "../scene";
import { hasRange, type Setting, UNFILTERED } from "../state";
import { listCaveats } from "./caveats";
import { gapLegend } from "./gaps";
import { type Look, Painter, SELF_STEPS } from "./painter";
import { listTriggers } from "./triggers";

const SWATCH_WIDTH = 20;
const SELF_SWATCH_WIDTH = 42;

export function showMessage(text: string): void {
  setText(byId("message"), text);
}

function timeText(microseconds: number): string {
  if (microseconds < 1e3) return `${microseconds} µs`;
  if (microseconds < 1e6) return `${(microseconds / 1e3).toFixed(1)} ms`;
  return `${(microseconds / 1e6).toFixed(2)} s`;
}

export function amountText(weight: number, { unit }: Measure): string {
  if (unit.isMicroseconds) return timeText(weight);
  return `${weight.toLocaleString("en")} ${weight === 1 ? unit.singular : unit.name}`;
}

function unnamedText({ functions, frames, stacks }: Profile, { stack, weight }: Measure): string {
  if (!functions.some(({ kind }) => kind === Kind.Unnamed)) return "";
  let [unnamed, whole] = [0, 0];
  for (let i = 0; i < stack.length; i++) {
    const leaf = stack[i] === 0 ? null : functions[frames.function[stacks.frame[stack[i]]]];
    if (leaf?.kind === Kind.Unnamed) unnamed += weight[i];
    whole += weight[i];
  }
  return unnamed > 0 ? ` · ${percentText(unnamed, whole)} in code without symbols` : "";
}

export const drawHeader = rememberLast((profile: Profile, measure: Measure) => {
  setText(byId("title"), profile.title);
  setText(byId("board"), profile.board);
  setText(byId("summary"), measure.summary + unnamedText(profile, measure));
  listTriggers(profile.triggers ?? []);
  listCaveats(measure);
});

function isFiltered({ state }: Scene): boolean {
  return Object.keys(UNFILTERED).some((key) => state[key as Setting] !== "");
}

function amountsText({ sides }: Comparison, weightOf: (weights: Weights) => number): string {
  return sides.map(({ weights, measure }) => amountText(weightOf(weights), measure)).join(" → ");
}

function filterText(scene: Scene): string {
  const { filter, state, profile, census, weights, measure, comparison } = scene;
  if (comparison?.drawsBothSides) return amountsText(comparison, ({ whole }) => whole);
  const [from, to] = [filter.fromTick, Math.min(filter.toTick, census.endTick)].map(
    (tick) => (tick * profile.tickNs) / 1e9,
  );
  const digits = to - from < 0.1 ? 4 : 2;
  const range = state.from || state.to ? ` in ${from.toFixed(digits)}–${to.toFixed(digits)} s` : "";
  if (WITH_LATENCY && filter.spans) {
    return `${amountText(weights.whole, measure)}${range} in ${chosenText(filter.spans)}`;
  }
  return amountText(weights.whole, measure) + range;
}

function pivotText(scene: Scene): [name: string, costs: string] {
  const { profile, weights, pivot, state, comparison } = scene;
  if (pivot === NONE) return [state.pivot, state.pivot && "is not in this profile"];
  if (comparison) return [profile.functions[pivot].names[0], costsText(comparison, pivot)];
  const { self, total } = weights.ofFunction;
  const share = (costs: Float64Array) => percentText(costs[pivot], weights.whole);
  return [profile.functions[pivot].names[0], `${share(total)} total · ${share(self)} self`];
}

function emptyText(scene: Scene): string {
  if (scene.graph.rows.length > 0) return "";
  if (scene.weights.whole > 0) return "This function has no samples here.";
  if (scene.measure.stack.length > 0 && isFiltered(scene)) return "No samples pass these filters.";
  return "live" in document.body.dataset ? "No samples yet." : scene.measure.emptyText;
}

function drawRangeControls({ state, weights, comparison }: Scene): void {
  const wantsComparison = hasRange(state) && state.compare === "rest";
  byId("compare").hidden = !hasRange(state);
  byId("compare").setAttribute("aria-pressed", String(wantsComparison));
  const note = byId("range-note");
  const percent = Math.max(1, Math.round((100 * weights.estimated) / weights.whole));
  const isAlone = wantsComparison && !comparison && weights.whole > 0;
  const isEstimated = !isAlone && weights.estimated > 0;
  const ofEstimate = isEstimated ? `${percent}% estimated` : "";
  const text = isAlone ? "The rest has no samples" : oneSidedText(comparison) || ofEstimate;
  note.hidden = text === "";
  setText(note, text);
  note.title = isEstimated
    ? "This part of the range was summed with the time around it, and is given the stacks of " +
      "that time. For its own, draw the range with --time."
    : "";
}

export function drawPlace(scene: Scene): void {
  const { profile, state, weights, comparison } = scene;
  const { tree, node } = scene.zoomed;
  const [name, costs] = pivotText(scene);
  const zoomed = profile.functions[tree.func[node]].names[0];
  const share = comparison
    ? sidesText(comparison.ofNode(tree, node))
    : percentText(tree.total[node], weights.whole);
  byId<HTMLButtonElement>("reset").disabled = state.pivot === "" && state.zoom.length === 0;
  byId("unzoom").hidden = state.pivot === "";
  setText(byId("pivot"), name);
  setText(byId("pivot-costs"), costs);
  const total = scene.pivot === NONE || comparison ? null : weights.ofFunction.total[scene.pivot];
  setText(byId("pivot-amount"), total === null ? "" : amountText(total, scene.measure));
  setText(byId("zoomed"), node === ROOT ? "" : `${share} in ${zoomed}`);
  byId("clear-filters").hidden = !isFiltered(scene);
  setText(byId("filtered"), isFiltered(scene) ? filterText(scene) : "");
  drawRangeControls(scene);
  showMessage(emptyText(scene));
}

function swatch(look: Look, width = SWATCH_WIDTH): HTMLCanvasElement {
  const canvas = element("canvas", {});
  new Painter(canvas, width, ROW_HEIGHT).box({ x: 0, width }, 0, look);
  return canvas;
}

export function drawLegend({ profile: { states }, measure, census, comparison }: Scene): void {
  if (comparison) {
    const keys = changeLegend(comparison, swatch);
    return byId("legend").replaceChildren(...keys, ...gapLegend(census.gaps));
  }
  const byState = measure.hasDuration;
  const func = (kind: Kind, kernel = false) => ({ names: [""], module: "", kind, kernel });
  const stateKey = (id: number): [string, Look] => [
    states[id].name,
    { func: func(Kind.Code), state: states[id], byState, selfShare: SELF_STEPS[2] },
  ];
  const steps = [0, ...SELF_STEPS].map((selfShare, step) => {
    const names = [step === 0 ? "0" : step === 1 ? ">0" : `${Math.round(selfShare * 100)}%+`];
    return swatch({ func: { ...func(Kind.Code), names }, selfShare }, SELF_SWATCH_WIDTH);
  });
  const looks: [string, Look][] = [
    ...measure.legendStates.map(stateKey),
    ["kernel", { func: func(Kind.Code, true), byState, selfShare: SELF_STEPS[1] }],
    ["inlined", { func: func(Kind.Code), inlined: true }],
    ["no symbol", { func: func(Kind.Unnamed) }],
    ["truncated stack", { func: func(Kind.Truncated) }],
    ["match", { func: func(Kind.Code), matched: true }],
  ];
  byId("legend").replaceChildren(
    byState
      ? element("li", {}, "Stronger: more self time")
      : element("li", {}, "Self cost", element("span", { className: "ramp" }, ...steps)),
    ...looks.map(([text, look]) => element("li", {}, swatch(look), text)),
    ...gapLegend(census.gaps),
  );
}
