// The HTML page: profile and state -> scene -> drawing, and input -> state.

import type { App, Change, Cursor } from "./app";
import { drawBoardTracks } from "./board/panel";
import { byId } from "./common/dom";
import { diffJson } from "./comparison/embedded";
import { drawDiffHeader } from "./comparison/header";
import { bindHeatMap } from "./heat/input";
import { drawHeatMap } from "./heat/view";
import { bindControls } from "./input/controls";
import { bindGraph } from "./input/graph";
import { bindTable } from "./input/table";
import { bindTimeline } from "./input/timeline";
import { drawLatency } from "./latency/panel";
import { followRecording, type LiveView } from "./live";
import { drawMemory, placeMemory } from "./memory/panel";
import { decodeProfile } from "./model/decode";
import { withDiff } from "./model/diff";
import type { Profile } from "./model/profile";
import { LARGEST_CHANGE } from "./model/ranking";
import { drawOverview } from "./overview/panel";
import { type Scene, sceneMaker } from "./scene";
import { fromFragment, INITIAL_STATE, type State, toFragment } from "./state";
import { drawControls, showPanels } from "./view/controls";
import { drawGraph, extent, placeGraph, scroller, spotAt } from "./view/graph";
import { darkScheme } from "./view/palette";
import { onPrintingChange } from "./view/paper";
import { drawPrintedGraph } from "./view/printed_graph";
import { drawSource, replaceSource } from "./view/source";
import { drawHeader, drawLegend, drawPlace, showMessage } from "./view/surround";
import { drawTable, revealInTable, tableScroller } from "./view/table";
import { drawTimeline, laneScroller } from "./view/timeline";
import { drawTooltip } from "./view/tooltip";

function changesLegend(before: Scene, after: Scene): boolean {
  if (before.measure.name !== after.measure.name) return true;
  if (!before.comparison !== !after.comparison) return true;
  return before.census !== after.census && after.census.gaps.length > 0;
}

class Page implements App, LiveView {
  private readonly makeScene = sceneMaker();
  private state = fromFragment(location.hash);
  private pointed: Cursor | null = null;
  /** The settings whose further changes join the newest entry in the history. */
  private run = "";
  private shown: Scene | null = null;

  constructor(private profile: Profile) {}

  scene(): Scene {
    return this.makeScene(this.profile, this.state, extent.clientWidth);
  }

  update(change: Partial<State>, kind: Change = "step"): void {
    this.state = { ...this.state, ...change };
    const fragment = toFragment(this.state);
    if (kind !== "preview" && fragment !== (location.hash || "#")) {
      const run = kind === "run" ? Object.keys(change).join() : "";
      history[run && run === this.run ? "replaceState" : "pushState"](null, "", fragment);
      this.run = run;
    }
    this.draw(kind === "step");
  }

  followUrl(): void {
    this.state = fromFragment(location.hash);
    this.run = "";
    this.draw(true);
  }

  show(profile: Profile, source?: string): void {
    this.profile = profile;
    if (source) replaceSource(source);
    this.draw();
  }

  end(): void {
    delete document.body.dataset.live;
    this.draw();
  }

  cursor(): Cursor | null {
    return this.pointed;
  }

  point(cursor: Cursor | null): void {
    this.pointed = cursor;
    const scene = this.scene();
    const spot = spotAt(scene, cursor);
    const inTable = cursor?.by === "table" ? scene.keys.find(cursor.key) : undefined;
    const func = spot ? spot.tree.func[spot.box.node] : inTable;
    drawGraph(scene, spot, func);
    drawTooltip(scene, spot, cursor);
    drawTable(scene, func);
  }

  draw(animated = false): void {
    showPanels(this.state);
    const scene = this.scene();
    drawHeader(scene.profile, scene.measure);
    drawOverview(this, scene.profile, scene.measure);
    if (this.shown && changesLegend(this.shown, scene)) drawLegend(scene);
    drawControls(scene);
    drawPlace(scene);
    if (WITH_MEMORY) placeMemory(this);
    if (WITH_LATENCY) drawLatency(this);
    drawTimeline(scene);
    drawBoardTracks(this);
    if (WITH_MEMORY) drawMemory(scene);
    drawHeatMap(scene);
    drawSource(scene);
    placeGraph(scene, this.shown, animated);
    drawPrintedGraph(scene);
    if (scene.state.pivot !== this.shown?.state.pivot) revealInTable(scene, scene.pivot);
    if (!scene.comparison !== !this.shown?.comparison) tableScroller.scrollTop = 0;
    this.shown = scene;
    this.point(this.pointed);
  }
}

function onDensityChange(repaint: () => void): void {
  const changed = () => {
    repaint();
    onDensityChange(repaint);
  };
  const density = matchMedia(`(resolution: ${devicePixelRatio}dppx)`);
  density.addEventListener("change", changed, { once: true });
}

function showFailure(error: unknown): void {
  byId("live").hidden = byId("live-note").hidden = true;
  showMessage(`This page cannot be shown: ${String(error)}`);
}

async function main(): Promise<void> {
  showMessage("Loading…");
  let profile = await decodeProfile(byId("profile").textContent ?? "");
  if (diffJson) {
    profile = await withDiff(profile, diffJson);
    INITIAL_STATE.sort = LARGEST_CHANGE;
  }
  const page = new Page(profile);
  if (profile.diff) drawDiffHeader(page, profile.diff);
  const repaint = () => {
    drawLegend(page.scene());
    page.draw();
  };
  repaint();
  for (const bind of [bindControls, bindGraph, bindHeatMap, bindTable, bindTimeline]) bind(page);
  addEventListener("popstate", () => page.followUrl());
  const resizes = new ResizeObserver(() => requestAnimationFrame(() => page.draw()));
  for (const part of [scroller, tableScroller, laneScroller]) resizes.observe(part);
  darkScheme.addEventListener("change", repaint);
  onPrintingChange(repaint);
  // A move to a screen of another density changes no element's size.
  onDensityChange(repaint);
  // In a small window, scrolling to it would hide the header and what that warns of.
  scroller.focus({ preventScroll: true });
  if ("live" in document.body.dataset) followRecording(page).catch(showFailure);
}

main()
  .catch(showFailure)
  .finally(() => document.body.setAttribute("aria-busy", "false"));
