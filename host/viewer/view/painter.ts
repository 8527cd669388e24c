import { fitLabel } from "../common/text";
import { ROW_HEIGHT, type Span } from "../layout";
import { type Func, Kind } from "../model/profile";
import { currentPalette } from "./palette";

const FONT = '12px system-ui, "Segoe UI", Helvetica, Arial, sans-serif';
const BOX_HEIGHT = ROW_HEIGHT - 1;
const LABEL_INSET = 5;
const MIN_LABEL_WIDTH = 24;

export interface Look {
  func: Func;
  inlined?: boolean;
  matched?: boolean;
  /** A caller of the zoomed box, whose width is not to scale. */
  faded?: boolean;
}

type Rectangle = [x: number, y: number, width: number, height: number];

function hash(text: string): number {
  let value = 0;
  for (let i = 0; i < text.length; i++) value = (value * 31 + text.charCodeAt(i)) >>> 0;
  return value;
}

/** Paints one frame of a canvas, in CSS pixels, with edges on the screen's own pixels. */
export class Painter {
  private readonly context: CanvasRenderingContext2D;
  private readonly palette = currentPalette();
  private readonly ratio = devicePixelRatio;

  constructor(canvas: HTMLCanvasElement, width: number, height: number) {
    canvas.width = Math.floor(width * this.ratio);
    canvas.height = Math.floor(height * this.ratio);
    canvas.style.width = `${canvas.width / this.ratio}px`;
    canvas.style.height = `${canvas.height / this.ratio}px`;
    const context = canvas.getContext("2d");
    if (!context) throw new Error("the browser gave no canvas to draw on");
    context.scale(this.ratio, this.ratio);
    this.context = context;
  }

  box(span: Span, y: number, look: Look): void {
    const { context } = this;
    const rectangle = this.rectangle(span, y);
    context.globalAlpha = (look.faded || look.inlined) && !look.matched ? 0.5 : 1;
    context.fillStyle = look.matched ? this.palette.match : this.fillOf(look.func);
    context.fillRect(...rectangle);
    context.globalAlpha = 1;
    if (span.width >= 4) this.mark(rectangle, look);
    if (span.width >= MIN_LABEL_WIDTH) this.label(rectangle, look);
  }

  crowd(span: Span, y: number, matched: boolean): void {
    this.context.fillStyle = matched ? this.palette.match : this.palette.crowd;
    this.context.fillRect(...this.rectangle(span, y));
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

  private fillOf({ kind, kernel, names }: Func): string {
    const { palette } = this;
    if (kind === Kind.All) return palette.all;
    if (kind === Kind.Thread) return palette.thread;
    if (kind === Kind.Truncated) return palette.truncated;
    if (kind === Kind.Unnamed) return palette.unnamed;
    return kernel ? palette.kernel : palette.warm[hash(names[0]) % palette.warm.length];
  }

  /** What tells the kinds apart without colour. */
  private mark(rectangle: Rectangle, { func, inlined, matched }: Look): void {
    const { context, palette } = this;
    const [x, y, width, height] = rectangle;
    if (func.kind === Kind.Unnamed && !matched) this.dots(rectangle);
    if (func.kind === Kind.Truncated && !matched) this.stripes(rectangle);
    if (inlined && width >= 10) this.outline(rectangle, palette.inlinedEdge, 1, [3, 2]);
    if (func.kernel) {
      context.fillStyle = palette.kernelBand;
      context.fillRect(x, y + height - 2, width, 2);
    }
  }

  private dots([x, y, width, height]: Rectangle): void {
    const { context } = this;
    context.beginPath();
    for (let dy = 1.5; dy < height; dy += 4) {
      context.moveTo(x + 1, y + dy);
      context.lineTo(x + width, y + dy);
    }
    this.stroke(this.palette.unnamedDots, 1, [1, 3]);
  }

  private stripes(rectangle: Rectangle): void {
    const { context } = this;
    const [x, y, width, height] = rectangle;
    context.save();
    context.beginPath();
    context.rect(...rectangle);
    context.clip();
    context.beginPath();
    for (let dx = -height; dx < width; dx += 8) {
      context.moveTo(x + dx, y + height);
      context.lineTo(x + dx + height, y);
    }
    this.stroke(this.palette.truncatedStripes, 2, []);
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

  private label([x, y, width]: Rectangle, { func, inlined, matched }: Look): void {
    const { context } = this;
    const heading = func.kind === Kind.All || func.kind === Kind.Thread;
    context.font = `${inlined ? "italic " : ""}${heading ? "600 " : ""}${FONT}`;
    context.fillStyle = matched ? this.palette.matchInk : this.palette.ink;
    const fits = (text: string) => context.measureText(text).width <= width - LABEL_INSET - 2;
    context.fillText(fitLabel(func.names, fits), x + LABEL_INSET, y + 13);
  }
}
