// What the page adds for a recording that followed frees.

import type { App } from "../app";
import { byId } from "../common/dom";
import type { Measure, Profile } from "../model/profile";
import { rememberLast, type Scene } from "../scene";
import { UNZOOMED, WHOLE_GRAPH } from "../state";
import { currentPalette } from "../view/palette";
import { timeline } from "../view/timeline";
import { drawChart, noteAt } from "./chart";
import { narrowMemory, showsMemory } from "./model";
import { drawVerdict, fillSites, markPivot } from "./sites";

/** In which a site is looked for, in this order. */
const HEAP_VIEWS = ["leaks", "heap", "alloc"];

const shownOf = /* @__PURE__ */ rememberLast(narrowMemory);
const fillOnce = /* @__PURE__ */ rememberLast(fillSites);
let hasStarted = false;

function hasFunction({ stacks, frames }: Profile, { stack }: Measure, func: number): boolean {
  // A parent's id is below its child's.
  const passes = new Uint8Array(stacks.parent.length);
  for (let id = 1; id < passes.length; id++) {
    passes[id] = passes[stacks.parent[id]] | Number(frames.function[stacks.frame[id]] === func);
  }
  return stack.some((id) => passes[id] === 1);
}

/** Pivots on it, in a view of the heap that has it. */
function findSite(app: App, func: number): void {
  const { profile, measure, keys, pivot } = app.scene();
  const views = HEAP_VIEWS.flatMap((view) => profile.measures.filter(({ name }) => name === view));
  const choices = views.includes(measure) ? [measure, ...views] : views;
  const found = choices.find((each) => hasFunction(profile, each, func)) ?? choices[0] ?? measure;
  if (func === profile.all || (func === pivot && found === measure)) return app.update(WHOLE_GRAPH);
  const name = found === profile.measures[0] ? "" : found.name;
  app.update({ ...UNZOOMED, measure: name, pivot: keys.of(func) });
}

function bindChart(app: App): void {
  const chart = byId("memory-chart");
  chart.addEventListener("mousemove", (event) => {
    const scene = app.scene();
    const { memory } = scene.profile;
    const { clientX: x, clientY: y } = event;
    const note = memory && noteAt(scene, shownOf(memory, scene.filter.pid), x);
    app.point(note ? { by: "note", x, y, note } : null);
    // Or the timeline would speak of its gaps instead.
    event.stopPropagation();
  });
  for (const leaving of ["mouseleave", "pointerdown"]) {
    chart.addEventListener(leaving, () => app.point(null));
  }
}

/** The chart goes inside the timeline, whose axis and dragging it then shares. */
function start(app: App): void {
  const timelines = timeline.closest("#latency") ?? timeline;
  timelines.before(byId("verdict"), byId("memory"));
  byId("memory-timelines").append(timelines);
  byId("overview").after(byId("memory-chart"));
  bindChart(app);
  byId("sites").addEventListener("click", ({ target, detail }) => {
    const button = (target as Element).closest("button");
    if (button && detail < 2) findSite(app, Number(button.value));
  });
  hasStarted = true;
}

/** Before the timeline is drawn, since the table takes from its width. */
export function placeMemory(app: App): void {
  const scene = app.scene();
  if (scene.profile.memory && !hasStarted) start(app);
  document.body.classList.toggle("shows-memory", showsMemory(scene));
}

export function drawMemory(scene: Scene): void {
  const { profile, filter, pivot } = scene;
  if (!profile.memory || !showsMemory(scene)) return;
  const shown = shownOf(profile.memory, filter.pid);
  drawVerdict(profile.memory);
  fillOnce(profile, shown, currentPalette());
  markPivot(pivot);
  if (!timeline.hidden) drawChart(scene, shown);
}
