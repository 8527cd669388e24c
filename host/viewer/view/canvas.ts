export const FONT_FAMILY = 'system-ui, "Segoe UI", Helvetica, Arial, sans-serif';

/** An empty canvas of this size, drawn on in CSS pixels at this density. */
export function blankCanvas(
  canvas: HTMLCanvasElement,
  width: number,
  height: number,
  ratio = devicePixelRatio,
) {
  const [columns, rows] = [width, height].map((length) => Math.floor(length * ratio));
  if (canvas.width !== columns) canvas.width = columns;
  if (canvas.height !== rows) canvas.height = rows;
  canvas.style.width = `${columns / ratio}px`;
  canvas.style.height = `${rows / ratio}px`;
  const context = canvas.getContext("2d");
  if (!context) throw new Error("the browser gave no canvas to draw on");
  context.setTransform(ratio, 0, 0, ratio, 0, 0);
  context.clearRect(0, 0, width, height);
  return context;
}

/** The least scrolling that shows from `top` to `bottom`. */
export function scrollIntoSight(scroller: HTMLElement, top: number, bottom: number): void {
  scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, bottom - scroller.clientHeight), top);
}
