// The HTML page: profile and state -> scene -> drawing, and input -> state.

import { byId } from "./common/dom";
import { bindInput } from "./input";
import { followRecording } from "./live";
import { decodeProfile } from "./model/decode";
import { sceneMaker } from "./scene";
import { INITIAL_STATE, type Update } from "./state";
import { drawGraph, extent, scroller } from "./view/graph";
import { darkScheme } from "./view/palette";
import { drawHeader, drawLegend, drawToolbar, showMessage } from "./view/surround";
import { drawTooltip } from "./view/tooltip";

async function main(): Promise<void> {
  showMessage("Loading…");
  let profile = await decodeProfile(byId("profile").textContent ?? "");
  const makeScene = sceneMaker();
  let state = INITIAL_STATE;
  const scene = () => makeScene(profile, state, extent.clientWidth);

  const update: Update = (change) => {
    state = { ...state, ...change };
    const current = scene();
    drawToolbar(current);
    drawGraph(current);
    drawTooltip(current);
  };
  const repaint = () => {
    drawLegend();
    update({});
  };

  drawHeader(profile, scene().measure);
  repaint();
  bindInput(scene, update);
  new ResizeObserver(repaint).observe(scroller);
  darkScheme.addEventListener("change", repaint);
  // A move to a screen of another density changes no element's size.
  const watchDensity = () => {
    const density = matchMedia(`(resolution: ${devicePixelRatio}dppx)`);
    density.addEventListener("change", repaint, { once: true });
    density.addEventListener("change", watchDensity, { once: true });
  };
  watchDensity();
  scroller.focus();
  if ("live" in document.body.dataset) {
    void followRecording((next) => {
      profile = next;
      drawHeader(profile, scene().measure);
      update({ cursor: null });
    });
  }
}

main()
  .catch((error: unknown) => showMessage(`This page cannot be shown: ${String(error)}`))
  .finally(() => document.body.setAttribute("aria-busy", "false"));
