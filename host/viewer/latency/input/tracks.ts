// The pointer and the keyboard in the threads' tracks.

import type { Change, Note } from "../../app";
import { byId } from "../../common/dom";
import { NONE } from "../../model/tree";
import { LABEL_WIDTH } from "../../view/timeline";
import { NS_PER_TICK } from "../model/latency";
import { endOf, neighbourOf, trackOfWait, waitNear, wakersWait } from "../model/waits";
import type { LatencyApp } from "../panel";
import { type LatencyScene, MIN_WINDOW_TICKS, STATE_HEIGHT, windowState } from "../scene";
import { Scale } from "../view/axis";
import { drawTracks, type Hit, hitAt } from "../view/tracks";
import { placeText, stayText, wakerText } from "../view/wait_details";
import { countText, lengthText, momentText } from "../view/words";
import { selectWait } from "./waits";

const MIN_DRAG_PX = 3;
const ZOOM_STEP = 2;
const PAN_STEP = 1 / 5;
const WHEEL_PX_PER_STEP = 150;
const WHEEL_LINE_PX = 40;
/** Browsers limit how often the URL may change, so it waits for the wheel to rest. */
const WHEEL_REST_MS = 250;

function middleOf({ latency, wait, window }: LatencyScene): number {
  const middle = (latency.waits.start[wait] + endOf(latency, wait)) / 2;
  return middle > window.left && middle < window.right ? middle : (window.left + window.right) / 2;
}

/** Multiplies the window's width, and leaves the tick `fixed` where it is. */
function zoom(app: LatencyApp, times: number, kind: Change, fixed = middleOf(app.scene())): void {
  const { left, right } = app.scene().window;
  const by = Math.max(times, MIN_WINDOW_TICKS / (right - left));
  const window = { left: fixed - (fixed - left) * by, right: fixed + (right - fixed) * by };
  app.update(windowState(app.scene(), window), kind);
}

function pan(app: LatencyApp, ticks: number, kind: Change): void {
  const { left, right } = app.scene().window;
  app.update(windowState(app.scene(), { left: left + ticks, right: right + ticks }), kind);
}

function showAll(app: LatencyApp): void {
  app.update(windowState(app.scene(), app.scene().whole));
}

function noteOf(scene: LatencyScene, { track, wait, span }: Hit): Note | null {
  const { spans, spanNames, waits } = scene.latency;
  if (span !== NONE) {
    const facts = [
      ["Length", lengthText(spans.lengthNs[span])],
      ["Start", momentText(spans.startNs[span] / NS_PER_TICK)],
      ["Stands for", spans.count[span] > 1 ? countText(spans.count[span], "span") : ""],
    ];
    return [spanNames[spans.name[span]].name, facts, "Click: zoom to it"];
  }
  if (wait === NONE) return null;
  const facts = [
    ["In", placeText(scene, wait)],
    ["Woken by", wakerText(scene, wait)],
    ["Start", momentText(waits.start[wait])],
  ];
  return [`${track.name}: ${stayText(scene, wait)}`, facts, "Click: details · Double-click: zoom"];
}

function choose(app: LatencyApp, { track, isName, wait, span }: Hit): void {
  const scene = app.scene();
  if (isName) return app.update({ tid: scene.page.filter.tid === track.tid ? "" : `${track.tid}` });
  if (span === NONE) return selectWait(app, wait, false);
  const { startNs, lengthNs } = scene.latency.spans;
  const edge = (share: number) => (startNs[span] + share * lengthNs[span]) / NS_PER_TICK;
  app.point(null);
  app.update(windowState(scene, { left: edge(-0.25), right: edge(1.25) }));
}

function bindPointer(app: LatencyApp, canvas: HTMLElement): void {
  let lastX: number | null = null;
  let dragged = false;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    [lastX, dragged] = [event.clientX, false];
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const { clientX: x, clientY: y } = event;
    if (lastX === null) {
      const hit = hitAt(app.scene(), event);
      const note = hit && noteOf(app.scene(), hit);
      canvas.style.cursor = note || hit?.isName ? "pointer" : "grab";
      return app.point(note ? { by: "note", x, y, note } : null);
    }
    dragged ||= Math.abs(x - lastX) >= MIN_DRAG_PX;
    if (!dragged) return;
    app.point(null);
    pan(app, (lastX - x) * new Scale(app.scene().window).ticksPerPixel, "preview");
    lastX = x;
  });
  canvas.addEventListener("lostpointercapture", () => {
    lastX = null;
    if (dragged) app.update({});
  });
  canvas.addEventListener("pointerleave", () => app.point(null));
  canvas.addEventListener("click", (event) => {
    byId("tracks").focus({ preventScroll: true });
    const hit = hitAt(app.scene(), event);
    if (!hit || dragged) return;
    if (event.detail < 2) choose(app, hit);
    else if (!hit.isName) selectWait(app, hit.wait, true);
  });
}

/** Over the names, the wheel scrolls through the threads as usual. */
function bindWheel(app: LatencyApp, tracks: HTMLElement): void {
  let resting: number | undefined;
  const onWheel = (event: WheelEvent) => {
    const x = event.clientX - tracks.getBoundingClientRect().left;
    const scale = new Scale(app.scene().window);
    if (x < LABEL_WIDTH || x > scale.width) return;
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : WHEEL_LINE_PX;
    const [across, down] = [event.deltaX * unit, event.deltaY * unit];
    app.point(null);
    if (event.shiftKey || Math.abs(across) > Math.abs(down)) {
      pan(app, (across || down) * scale.ticksPerPixel, "preview");
    } else {
      zoom(app, ZOOM_STEP ** (down / WHEEL_PX_PER_STEP), "preview", scale.tick(x));
    }
    clearTimeout(resting);
    resting = window.setTimeout(() => {
      const { left, right } = app.scene().page.state;
      app.update({ left, right }, "run");
    }, WHEEL_REST_MS);
  };
  tracks.addEventListener("wheel", onWheel, { passive: false });
}

/** Selects the nearest wait in the next lane that has any. */
function moveLane(app: LatencyApp, step: number): void {
  const scene = app.scene();
  const tracks = scene.lanes.map(({ track }) => track).filter(({ endWait }) => endWait > 0);
  const current = trackOfWait(scene, scene.wait);
  const next = tracks[current ? tracks.indexOf(current) + step : 0];
  if (next) selectWait(app, waitNear(scene.latency, next, middleOf(scene)), false, "run");
  else byId("track-scroller").scrollTop += step * STATE_HEIGHT;
}

function moveWait(app: LatencyApp, step: number): void {
  const scene = app.scene();
  if (scene.wait === NONE) moveLane(app, 0);
  else selectWait(app, neighbourOf(scene, scene.wait, step), false, "run");
}

function onKey(app: LatencyApp, event: KeyboardEvent): void {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const { key, shiftKey } = event;
  const scene = app.scene();
  const step = key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1;
  const isAcross = key === "ArrowLeft" || key === "ArrowRight";
  if (key === "+" || key === "=") zoom(app, 1 / ZOOM_STEP, "run");
  else if (key === "-") zoom(app, ZOOM_STEP, "run");
  else if (key === "0") showAll(app);
  else if (isAcross && shiftKey) moveWait(app, step);
  else if (isAcross) pan(app, step * PAN_STEP * (scene.window.right - scene.window.left), "run");
  else if (key === "ArrowUp" || key === "ArrowDown") moveLane(app, step);
  else if (key.toLowerCase() === "z") selectWait(app, scene.wait, true);
  else if (key.toLowerCase() === "w") selectWait(app, wakersWait(scene, scene.wait), true);
  else return;
  event.preventDefault();
}

export function bindTracks(app: LatencyApp): void {
  const tracks = byId("tracks");
  for (const id of ["track-axis", "track-lanes"]) bindPointer(app, byId(id));
  bindWheel(app, tracks);
  for (const part of [tracks, byId("pane"), byId("waits")]) {
    part.addEventListener("keydown", (event) => onKey(app, event));
  }
  byId("track-scroller").addEventListener("scroll", () => drawTracks(app.scene()));
  byId("zoom-in").addEventListener("click", () => zoom(app, 1 / ZOOM_STEP, "run"));
  byId("zoom-out").addEventListener("click", () => zoom(app, ZOOM_STEP, "run"));
  byId("zoom-all").addEventListener("click", () => showAll(app));
}
