// Fits what surrounds the SVG's graph to a window that is narrower than the picture.

import { fitLabel } from "./common/text";

export const MARGIN = 16;
export const CONTROLS_WIDTH = 306;
const LEAST_WIDTH = 480;
const SCROLL_BAR_WIDTH = 16;
const LINE_HEIGHT = 16;
const KEY_SPACING = 4;
/** Letters differ in width, and lines are broken by their count. */
const SAFE_SHARE = 0.94;

const picture = document.documentElement;
const fullWidth = Number(picture.getAttribute("width"));
const fullHeight = Number(picture.getAttribute("height"));

/** From the top down, as they were written. */
const parts = Array.from(
  picture.querySelectorAll<SVGGraphicsElement>(".heading, .facts, #graph, #legend, .note"),
  (part) => {
    const text = part instanceof SVGTextElement ? (part.textContent ?? "") : "";
    return { part, text, width: text ? part.getBBox().width : 0 };
  },
);

export function svgElement(tag: string, attributes: Record<string, string | number>): SVGElement {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  return made;
}

/** Gives the height that it adds. */
function wrap(part: Element, text: string, columns: number): number {
  const lines = text.match(new RegExp(`.{1,${columns}}(?: |$)|.{${columns}}`, "gu")) ?? [text];
  part.replaceChildren(
    ...lines.map((line, index) => {
      const span = svgElement("tspan", { x: MARGIN, dy: index === 0 ? 0 : LINE_HEIGHT });
      span.textContent = line;
      return span;
    }),
  );
  return (lines.length - 1) * LINE_HEIGHT;
}

/** Likewise. */
function wrapKeys(legend: Element, room: number): number {
  let [left, drop] = [0, 0];
  for (const key of legend.children as Iterable<SVGGElement>) {
    const { x, width, height } = key.getBBox();
    if (x + width - left > room) [left, drop] = [x, drop + height + KEY_SPACING];
    key.style.translate = `${-left}px ${drop}px`;
  }
  return drop;
}

/** Gives the graph's width, and how far it has moved down. */
export function fitFrame(): { width: number; drop: number } {
  const narrowed = Math.max(innerWidth - SCROLL_BAR_WIDTH, LEAST_WIDTH);
  const whole = innerWidth < fullWidth ? narrowed : fullWidth;
  const room = whole - 2 * MARGIN;
  let [drop, graphDrop] = [0, 0];
  for (const { part, text, width } of parts) {
    const columnsIn = (space: number) =>
      width <= space ? text.length : Math.floor((SAFE_SHARE * text.length * space) / width);
    part.style.translate = `0 ${drop}px`;
    if (part.id === "graph") {
      graphDrop = drop;
    } else if (part.id === "legend") {
      drop += wrapKeys(part, room);
    } else if (part.classList.contains("heading")) {
      const columns = columnsIn(room - CONTROLS_WIDTH);
      part.textContent = fitLabel([text], ({ length }) => length <= columns);
    } else if (text !== "") {
      drop += wrap(part, text, columnsIn(room));
    }
  }
  picture.setAttribute("width", String(whole));
  picture.setAttribute("height", String(fullHeight + drop));
  picture.setAttribute("viewBox", `0 0 ${whole} ${fullHeight + drop}`);
  picture.querySelector(".paper")?.setAttribute("height", String(fullHeight + drop));
  return { width: room, drop: graphDrop };
}
