import { fitLabel, percentText } from "../common/text";
import { ROW_HEIGHT, type Span } from "../layout";
import { type Change, changeText, standingOf } from "../model/change";
import { type Func, isFunction, Kind, type ThreadState } from "../model/profile";
import { blankCanvas, FONT_FAMILY } from "./canvas";
import { currentPalette } from "./palette";

/** The least self cost, as a share of the whole, of each colour in a ramp after the first. */
export const SELF_STEPS = [Number.MIN_VALUE, 0.01, 0.03, 0.1];

/** Likewise the least change, in percentage points, as `flamehost diff` has them. */
export const CHANGE_STEPS = [1, 3, 10];

const FONT_PX = 12;
const SMALL_FONT_PX = 10;
const BOX_HEIGHT = ROW_HEIGHT - 1;
const LABEL_INSET = 5;
const MIN_LABEL_WIDTH = 24;
const NOTE_ROOM = 64;
const CHANGE_MARKS: Record<string, string | undefined> = { added: "+ ", removed: "− " };

export interface Look {
  func: Func;
  /** In a graph with waits, where hue says what the thread did. */
  byState?: boolean;
  /** In which most of its time was spent. Absent for running. */
  state?: ThreadState;
  selfShare?: number;
  /** Of the whole. Written at the right, where there is room. */
  share?: number;
  /** In a comparison. It decides the colour, and is written in place of the share. */
  change?: Change;
  pivot?: boolean;
  /** Of the same function as the box or row that is pointed at. */
  highlighted?: boolean;
  inlined?: boolean;
  matched?: boolean;
  /** A caller of the zoomed box, whose width is not to scale. */
  faded?: boolean;
}

type Rectangle = [x: number, y: number, width: number, height: number];

/** Paints one frame of a canvas, in CSS pixels, with edges on the screen's own pixels. */
export class Painter {
  private readonly context: CanvasRenderingContext2D;
  private readonly palette = currentPalette();
  private font = "";
  opacity = 1;

  constructor(
    canvas: HTMLCanvasElement,
    width: number,
    height: number,
    private readonly ratio = devicePixelRatio,
  ) {
    this.context = blankCanvas(canvas, width, height, ratio);
  }

  box(span: Span, y: number, look: Look): void {
    const { context, palette } = this;
    const rectangle = this.rectangle(span, y);
    context.globalAlpha = this.opacity * (look.faded && !look.matched ? 0.5 : 1);
    context.fillStyle = this.fillOf(look);
    context.fillRect(...rectangle);
    context.globalAlpha = this.opacity;
    if (span.width >= 4) this.mark(rectangle, look);
    if (look.pivot) this.outline(rectangle, palette.ink, 1.5, []);
    else if (look.highlighted) this.outline(rectangle, palette.match, 1, []);
    if (span.width >= MIN_LABEL_WIDTH) this.label(rectangle, look);
  }

  crowd(span: Span, y: number, matched: boolean): void {
    this.context.globalAlpha = this.opacity;
    this.context.fillStyle = matched ? this.palette.match : this.palette.crowd;
    this.context.fillRect(...this.rectangle(span, y));
  }

  caption(text: string, y: number): void {
    this.context.globalAlpha = this.opacity;
    this.context.fillStyle = this.palette.muted;
    this.useFont("11px");
    this.context.fillText(text, LABEL_INSET, y + 13);
  }

  cursor({ x, width }: Span, y: number): void {
    this.outline(this.rectangle({ x, width: Math.max(width, 4) }, y), this.palette.ink, 2, []);
  }

  private snap(length: number): number {
    return Math.round(length * this.ratio) / this.ratio;
  }

  private rectangle({ x, width }: Span, y: number): Rectangle {
    const left = this.snap(x);
    const right = this.snap(x + width - (width >= 3 ? 1 : 0));
    return [left, this.snap(y), Math.max(right - left, 1 / this.ratio), this.snap(BOX_HEIGHT)];
  }

  private fillOfChange(change: Change): string {
    const colours = this.palette.change;
    const standing = standingOf(change);
    if (standing === "same") return colours.same;
    if (standing !== "grew" && standing !== "shrank") return colours[standing].ground;
    const step = CHANGE_STEPS.filter((least) => Math.abs(change.points) + 1e-9 >= least).length;
    return colours[standing][step];
  }

  private fillOf(look: Look): string {
    const { palette } = this;
    const { func, byState, state, selfShare = 0, matched, highlighted, change } = look;
    const { kind, kernel } = func;
    if (matched) return palette.match;
    if (highlighted) return palette.highlight;
    if (change) return this.fillOfChange(change);
    if (kind === Kind.All) return palette.all;
    if (kind === Kind.Thread || kind === Kind.Process) return palette.thread;
    if (kind === Kind.Truncated) return palette.truncated;
    const step = SELF_STEPS.filter((least) => selfShare >= least).length;
    if (state?.ramp === "") return palette.unnamed;
    // From the second colour on, since the palest of the ramps are hard to tell apart.
    if (state || byState) return palette.ramps[state?.ramp ?? "warm"][Math.max(step, 1)];
    if (kind === Kind.Unnamed && step === 0) return palette.unnamed;
    return (kernel ? palette.ramps.blue : palette.ramps.warm)[step];
  }

  /** What tells the kinds apart without colour. */
  private mark(rectangle: Rectangle, { func, byState, inlined, matched, change }: Look): void {
    const { context, palette } = this;
    const [x, y, width, height] = rectangle;
    if (change && !matched) {
      this.markChange(rectangle, change);
    } else if (!matched) {
      if (func.kind === Kind.Unnamed) this.dots(rectangle, palette.unnamedDots);
      if (func.kind === Kind.Truncated) this.stripes(rectangle, palette.truncatedStripes);
    }
    // In a comparison, an outline says that a box came or went.
    if (inlined && !change && width >= 10) this.outline(rectangle, palette.inlinedEdge, 1, [3, 2]);
    if (func.kernel) {
      context.fillStyle = byState || change ? palette.neutralBand : palette.kernelBand;
      context.fillRect(x, y + height - 2, width, 2);
    }
  }

  private markChange(rectangle: Rectangle, change: Change): void {
    const standing = standingOf(change);
    if (standing === "noise") this.dots(rectangle, this.palette.change.noise.mark);
    if (standing !== "added" && standing !== "removed") return;
    const { mark, edge } = this.palette.change[standing];
    this.stripes(rectangle, mark, standing === "removed");
    this.outline(rectangle, edge, 1, standing === "removed" ? [3, 2] : []);
  }

  private dots([x, y, width, height]: Rectangle, colour: string): void {
    const { context } = this;
    context.beginPath();
    for (let dy = 1.5; dy < height; dy += 4) {
      context.moveTo(x + 1, y + dy);
      context.lineTo(x + width, y + dy);
    }
    this.stroke(colour, 1, [1, 3]);
  }

  private stripes(rectangle: Rectangle, colour: string, falling = false): void {
    const { context } = this;
    const [x, y, width, height] = rectangle;
    context.save();
    context.beginPath();
    context.rect(...rectangle);
    context.clip();
    context.beginPath();
    for (let dx = -height; dx < width; dx += 8) {
      context.moveTo(x + dx, falling ? y : y + height);
      context.lineTo(x + dx + height, falling ? y + height : y);
    }
    this.stroke(colour, 2, []);
    context.restore();
  }

  private outline([x, y, w, h]: Rectangle, colour: string, line: number, dash: number[]): void {
    this.context.beginPath();
    this.context.rect(x + line / 2, y + line / 2, w - line, h - line);
    this.stroke(colour, line, dash);
  }

  private stroke(colour: string, lineWidth: number, dash: number[]): void {
    this.context.strokeStyle = colour;
    this.context.lineWidth = lineWidth;
    this.context.setLineDash(dash);
    this.context.stroke();
  }

  private useFont(font: string): void {
    if (font !== this.font) this.context.font = `${(this.font = font)} ${FONT_FAMILY}`;
  }

  /** A name is shortened while that keeps it whole, then shrunk, and only then cut. */
  private label([x, y, width]: Rectangle, look: Look): void {
    const { func, inlined, matched, pivot, share, change } = look;
    const { context, palette } = this;
    const standing = change ? standingOf(change) : "";
    const mark = CHANGE_MARKS[standing];
    const names = mark ? func.names.map((name) => mark + name) : func.names;
    const bold = pivot || standing === "added" || !isFunction(func);
    const style = `${inlined ? "italic " : ""}${bold ? "600 " : ""}`;
    const spare = (text: string) => width - LABEL_INSET - 2 - context.measureText(text).width;
    const fits = (text: string) => spare(text) >= 0;
    const ink = standing === "noise" ? palette.muted : palette.ink;
    context.fillStyle = matched ? palette.matchInk : ink;
    this.useFont(`${style}${FONT_PX}px`);
    const whole = names.find(fits);
    if (whole === undefined) this.useFont(`${style}${SMALL_FONT_PX}px`);
    context.fillText(whole ?? fitLabel(names, fits), x + LABEL_INSET, y + 13.5);
    if (!share || whole === undefined || standing === "same") return;
    const room = spare(whole);
    this.useFont(`${SMALL_FONT_PX}px`);
    const note = change ? changeText(change) : percentText(share, 1);
    const needed = change ? context.measureText(note).width + 2 * LABEL_INSET : NOTE_ROOM;
    if (room > needed) context.fillText(note, x + spare(note) + 2, y + 13);
  }
}
