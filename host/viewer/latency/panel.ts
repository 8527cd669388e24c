// What the page adds for a recording with waits or spans.

import type { App } from "../app";
import { byId } from "../common/dom";
import { bindHistogram } from "./input/histogram";
import { bindTracks } from "./input/tracks";
import { bindWaits } from "./input/waits";
import type { Latency } from "./model/latency";
import { type LatencyScene, latencySceneMaker } from "./scene";
import { drawHistogram } from "./view/histogram";
import { drawTracks } from "./view/tracks";
import { drawWaits } from "./view/waits";

export interface LatencyApp extends Pick<App, "update" | "point"> {
  scene(): LatencyScene;
}

let app: LatencyApp | undefined;
/** Kept for a drag that outlasts it, since a live profile can lose its last wait. */
let newest: Latency;

function start(page: App): LatencyApp {
  const timeline = byId("timeline");
  timeline.before(byId("latency"));
  byId("tracks").before(timeline);
  byId("panes").append(byId("waits"));
  byId("keys").after(byId("track-keys"), byId("histogram-keys"));
  const makeScene = latencySceneMaker();
  const made: LatencyApp = {
    scene: () => makeScene(page.scene(), newest),
    update: (change, kind) => page.update(change, kind),
    point: (cursor) => page.point(cursor),
  };
  for (const bind of [bindTracks, bindHistogram, bindWaits]) bind(made);
  return made;
}

/** A live page gets its first wait or span only later. */
export function drawLatency(page: App): void {
  const { profile, state } = page.scene();
  document.body.classList.toggle("has-latency", !!profile.latency);
  if (profile.latency) {
    newest = profile.latency;
    app ??= start(page);
  }
  if (!app) return;
  byId("latency").hidden = state.timeline === "hidden";
  if (!profile.latency) return;
  // First, since it takes from the tracks' width.
  drawHistogram(app.scene());
  drawWaits(app.scene());
  drawTracks(app.scene());
}
