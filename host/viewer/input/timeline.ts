import type { App, Change } from "../app";
import { byId } from "../common/dom";
import { ANY_TIME, secondsOf } from "../state";
import { drawTimeline, gapAt, laneAt, laneScroller, shareAt, timeline } from "../view/timeline";

export const MIN_DRAG_PX = 3;
const KEY_STEP = 1 / 20;

/** The ends are in either order. Equal ones clear the range. */
export function selectTicks(app: App, ends: number[], kind: Change): void {
  const { census, profile } = app.scene();
  const [from, to] = ends
    .map((tick) => Math.min(Math.max(tick, census.firstTick), census.endTick))
    .sort((a, b) => a - b)
    .map((tick) => secondsOf(tick, profile.tickNs));
  // The threads' tracks follow the range again.
  if (WITH_LATENCY) app.update({ left: "", right: "" }, "preview");
  app.update(from === to ? ANY_TIME : { from, to }, kind);
}

/** The ends are shares of the timeline's width. */
function selectRange(app: App, ends: number[], kind: Change): void {
  const { firstTick, endTick } = app.scene().census;
  const ticks = ends.map((share) => firstTick + share * (endTick - firstTick));
  selectTicks(app, ticks, kind);
}

function bindPointer(app: App): void {
  let startX: number | null = null;
  let dragged = false;
  timeline.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !(event.target instanceof HTMLCanvasElement)) return;
    if (shareAt(event.clientX) < 0) return;
    [startX, dragged] = [event.clientX, false];
    timeline.setPointerCapture(event.pointerId);
  });
  timeline.addEventListener("pointermove", (event) => {
    timeline.style.cursor = startX === null && shareAt(event.clientX) < 0 ? "pointer" : "";
    if (startX === null) return;
    dragged ||= Math.abs(event.clientX - startX) >= MIN_DRAG_PX;
    if (dragged) selectRange(app, [startX, event.clientX].map(shareAt), "preview");
  });
  timeline.addEventListener("lostpointercapture", () => {
    startX = null;
    app.update(dragged ? {} : ANY_TIME);
  });
}

function bindNames(app: App): void {
  for (const id of ["overview", "lanes"]) {
    byId(id).addEventListener("click", ({ clientX, clientY, detail }) => {
      if (shareAt(clientX) >= 0 || detail > 1) return;
      const tid = String(laneAt(app.scene(), clientY)?.tid ?? "");
      app.update({ tid: app.scene().state.tid === tid ? "" : tid });
    });
  }
}

/** Mouse events, which a tap sends too. */
function bindHover(app: App): void {
  timeline.addEventListener("mousemove", ({ clientX: x, clientY: y }) => {
    const isOverGap = !!gapAt(app.scene(), x);
    if (isOverGap || app.cursor()?.by === "timeline") {
      app.point(isOverGap ? { by: "timeline", x, y } : null);
    }
  });
  timeline.addEventListener("mouseleave", () => app.cursor()?.by === "timeline" && app.point(null));
}

function moveRange(app: App, step: number, resize: boolean): void {
  const { census, filter, state } = app.scene();
  if (state.from === "" && state.to === "") {
    return selectRange(app, step > 0 ? [0, step] : [1 + step, 1], "run");
  }
  const [from, to] = [filter.fromTick, Math.min(filter.toTick, census.endTick)].map(
    (tick) => (tick - census.firstTick) / (census.endTick - census.firstTick),
  );
  if (resize) return selectRange(app, [from, Math.max(to + step, (from + to) / 2)], "run");
  const shift = Math.min(Math.max(step, -from), 1 - to);
  selectRange(app, [from + shift, to + shift], "run");
}

function moveThread(app: App, step: number): void {
  const { activity, filter } = app.scene();
  const { lanes } = activity;
  const place = Math.min(lanes.findIndex(({ tid }) => tid === filter.tid) + step, lanes.length - 1);
  app.update({ tid: place < 0 ? "" : String(lanes[place].tid) }, "run");
}

export function bindTimeline(app: App): void {
  bindPointer(app);
  bindNames(app);
  bindHover(app);
  laneScroller.addEventListener("scroll", () => drawTimeline(app.scene()));
  timeline.addEventListener("keydown", (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key === "ArrowLeft") moveRange(app, -KEY_STEP, event.shiftKey);
    else if (event.key === "ArrowRight") moveRange(app, KEY_STEP, event.shiftKey);
    else if (event.key === "ArrowUp") moveThread(app, -1);
    else if (event.key === "ArrowDown") moveThread(app, 1);
    else if (event.key === "Escape") app.update({ ...ANY_TIME, tid: "" });
    else return;
    event.preventDefault();
    event.stopPropagation();
  });
}
