import { fitLabel } from "../../common/text";
import { NONE } from "../../model/tree";
import { lookOf, paintGap } from "../../view/gaps";
import { currentPalette, type Palette } from "../../view/palette";
import { LABEL_WIDTH } from "../../view/timeline";
import { firstWhere } from "../model/intervals";
import { NS_PER_TICK, StateId } from "../model/latency";
import { firstSpanAfter, type Track } from "../model/tracks";
import { endOf } from "../model/waits";
import { type LatencyScene, SPAN_HEIGHT, STATE_HEIGHT } from "../scene";
import type { Scale } from "./axis";
import { lengthText, stateName, ticksText } from "./words";

export const BAR_HEIGHT = STATE_HEIGHT - 2;
const MIN_LABEL_WIDTH = 36;
const SAMPLE_BIN_WIDTH = 3;

/** From the bottom of a pixel's column up. */
export function shownStates(): StateId[] {
  return [StateId.Running, StateId.Runnable, StateId.Preempted, StateId.Sleeping];
}

/** Sleep is faint, so that the rest stands out, also for eyes that take violet for blue. */
export function stateColour({ profile }: LatencyScene, state: StateId): string {
  return currentPalette().ramps[profile.states[state].ramp][state === StateId.Sleeping ? 1 : 4];
}

export function paintSummed(context: CanvasRenderingContext2D, x: number, y: number): void {
  context.fillStyle = currentPalette().muted;
  context.fillRect(x, y + 2 * (x % 4), 1, 1);
  context.fillRect(x, y + 8 + 2 * (x % 4), 1, 1);
}

export function paintUnusual(context: CanvasRenderingContext2D, x: number, y: number): void {
  context.fillStyle = currentPalette().ink;
  context.fill(new Path2D(`M${x - 4} ${y}h8l-4 6z`));
}

/** Paints the parts of threads' lanes, each in a time that depends only on its width. */
export class LanePainter {
  private readonly palette: Palette = currentPalette();

  constructor(
    private readonly context: CanvasRenderingContext2D,
    private readonly scene: LatencyScene,
    private readonly scale: Scale,
  ) {}

  name({ name, tid }: Track, y: number): void {
    const { context, palette } = this;
    const chosen = this.scene.page.filter.tid;
    const tidX = LABEL_WIDTH - 8 - context.measureText(String(tid)).width;
    const fits = (text: string) => context.measureText(text).width < tidX - 6;
    context.fillStyle = chosen === null || chosen === tid ? palette.ink : palette.muted;
    context.fillText(fitLabel([name], fits), 0, y + 12);
    context.fillStyle = palette.muted;
    context.fillText(String(tid), tidX, y + 12);
    context.fillStyle = palette.track;
    context.fillRect(LABEL_WIDTH, y, this.scale.width - LABEL_WIDTH, BAR_HEIGHT);
  }

  /** A pixel with several states is shared among them by height, and each gets at least a dot. */
  states(track: Track, y: number): void {
    const { context, scale } = this;
    const filled = new Float64Array(scale.width);
    const shown = shownStates();
    for (const state of shown) {
      const intervals = track.states[state];
      if (intervals.total === 0) continue;
      context.fillStyle = stateColour(this.scene, state);
      let before = intervals.before(scale.tick(LABEL_WIDTH));
      for (let x = LABEL_WIDTH; x < scale.width; x++) {
        const after = intervals.before(scale.tick(x + 1));
        const share = (after - before) / scale.ticksPerPixel;
        before = after;
        if (share < 1e-6) continue;
        const room = BAR_HEIGHT - filled[x];
        const height = Math.min(Math.max(Math.round(share * BAR_HEIGHT), 1), room);
        filled[x] += height;
        context.fillRect(x, y + BAR_HEIGHT - filled[x], 1, height);
      }
    }
    for (let x = LABEL_WIDTH; x < scale.width && track.summed.total > 0; x++) {
      if (track.summed.covered(scale.tick(x), scale.tick(x + 1)) > 0) paintSummed(context, x, y);
    }
  }

  /** Names each wait that is wide enough, so that colour is not all there is to go by. */
  waitLabels({ firstWait, endWait }: Track, y: number): void {
    const { latency } = this.scene;
    const { start, length, state, isRough } = latency.waits;
    for (let x = LABEL_WIDTH, last = NONE; x < this.scale.width; x += MIN_LABEL_WIDTH) {
      const tick = this.scale.tick(x);
      const wait = firstWhere(firstWait, endWait, (at) => endOf(latency, at) > tick);
      if (wait === last || wait === endWait || isRough[wait]) continue;
      last = wait;
      const text = ticksText(length[wait]);
      const [left, right] = [this.scale.x(start[wait]), this.scale.x(endOf(latency, wait))];
      const forms = [`${stateName(this.scene, state[wait])} ${text}`, text];
      const label = forms.find((form) => this.context.measureText(form).width < right - left - 12);
      this.context.fillStyle = this.palette.ink;
      if (label) this.context.fillText(label, left + 7, y + 12);
    }
  }

  sampleCounts({ samples }: Track): number[] {
    const counts: number[] = [];
    const before = (x: number) =>
      firstWhere(0, samples.length, (at) => samples[at] >= this.scale.tick(x));
    for (let x = LABEL_WIDTH; x < this.scale.width; x += SAMPLE_BIN_WIDTH) {
      counts.push(before(x + SAMPLE_BIN_WIDTH) - before(x));
    }
    return counts;
  }

  samples(counts: number[], peak: number, y: number): void {
    const { context, scale } = this;
    context.fillStyle = this.palette.activity;
    counts.forEach((count, bin) => {
      const [x, height] = [LABEL_WIDTH + bin * SAMPLE_BIN_WIDTH, (BAR_HEIGHT * count) / peak];
      context.fillRect(x, y + BAR_HEIGHT, SAMPLE_BIN_WIDTH, -Math.ceil(height));
    });
    for (const gap of this.scene.page.census.gaps) {
      const [left, right] = [scale.x(gap.fromTick), scale.x(gap.toTick + 1)];
      if (right > left) paintGap(context, lookOf(gap), [left, y, right - left, BAR_HEIGHT]);
    }
  }

  /** Of the spans that end in one pixel, only the first is painted. */
  spans(row: number[], y: number, isChosen: boolean): void {
    const { context, scale, palette } = this;
    const { latency, window } = this.scene;
    const { startNs, lengthNs, name } = latency.spans;
    for (let x = LABEL_WIDTH; x < scale.width; ) {
      const span = row[firstSpanAfter(latency, row, scale.tick(x) * NS_PER_TICK)];
      if (span === undefined || startNs[span] >= window.right * NS_PER_TICK) return;
      const left = Math.max(x, Math.floor(scale.x(startNs[span] / NS_PER_TICK)));
      x = Math.max(left + 1, Math.ceil(scale.x((startNs[span] + lengthNs[span]) / NS_PER_TICK)));
      context.fillStyle = isChosen ? palette.match : palette.thread;
      context.fillRect(left, y - 1, x - left - (x - left > 3 ? 1 : 0), SPAN_HEIGHT - 1);
      if (x - left < MIN_LABEL_WIDTH) continue;
      const text = latency.spanNames[name[span]].name;
      const fits = (form: string) => context.measureText(form).width < x - left - 7;
      context.fillStyle = isChosen ? palette.matchInk : palette.ink;
      const label = fitLabel([`${text} ${lengthText(lengthNs[span])}`, text], fits);
      context.fillText(label, left + 4, y + 10);
    }
  }
}
