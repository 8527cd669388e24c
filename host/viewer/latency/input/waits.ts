// Selecting a wait, and the pane that shows it.

import type { Change } from "../../app";
import { byId } from "../../common/dom";
import { NONE } from "../../model/tree";
import { endOf, findWait, keyOfWait, neighbourOf, trackOfWait, trackOfWaker } from "../model/waits";
import type { LatencyApp } from "../panel";
import { type LatencyScene, type Window, windowState } from "../scene";
import { revealTrack } from "../view/tracks";

/** Of the window, a wait that is zoomed to takes the middle half. */
function around({ latency }: LatencyScene, wait: number): Window {
  const margin = latency.waits.length[wait] / 2;
  return { left: latency.waits.start[wait] - margin, right: endOf(latency, wait) + margin };
}

/** The window as it is, or moved so that the wait is in it. */
function reaching({ latency, window }: LatencyScene, wait: number): Window {
  const [start, end] = [latency.waits.start[wait], endOf(latency, wait)];
  if (end > window.left && start < window.right) return window;
  const middle = start >= window.right ? start : end;
  const half = (window.right - window.left) / 2;
  return { left: middle - half, right: middle + half };
}

export function selectWait(app: LatencyApp, wait: number, zoom: boolean, kind?: Change): void {
  if (wait === NONE) return;
  const scene = app.scene();
  const window = (zoom ? around : reaching)(scene, wait);
  const moved = window === scene.window ? {} : windowState(scene, window);
  const track = trackOfWait(scene, wait);
  // Another process's thread has no lane.
  const shown = scene.lanes.some((lane) => lane.track === track) ? {} : { pid: "" };
  app.point(null);
  app.update({ wait: keyOfWait(scene, wait), pane: "waits", ...moved, ...shown }, kind);
  if (zoom) revealTrack(app.scene(), trackOfWaker(scene, wait));
  revealTrack(app.scene(), track);
}

export function bindWaits(app: LatencyApp): void {
  const onClick = (id: string, act: () => void) => byId(id).addEventListener("click", act);
  const step = (by: number) => neighbourOf(app.scene(), app.scene().wait, by);
  onClick("previous-wait", () => selectWait(app, step(-1), false, "run"));
  onClick("next-wait", () => selectWait(app, step(1), false, "run"));
  onClick("zoom-wait", () => selectWait(app, app.scene().wait, true));
  for (const button of byId("pane").querySelectorAll("button")) {
    button.addEventListener("click", () => app.update({ pane: button.value }));
  }
  const pane = byId("waits");
  pane.addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLButtonElement) || target.value === "") return;
    selectWait(app, findWait(app.scene(), target.value), true);
    if (!target.isConnected) byId("tracks").focus();
  });
  // Before the page's own Escape, which would reset a graph that is out of sight.
  const onKey = (event: KeyboardEvent) => {
    const isTyping = event.target instanceof HTMLInputElement;
    if (event.key !== "Escape" || isTyping || pane.offsetParent === null) return;
    event.stopPropagation();
    app.update({ wait: "", pane: "graph" });
    byId("tracks").focus();
  };
  document.addEventListener("keydown", onKey, { capture: true });
}
