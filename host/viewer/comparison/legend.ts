import { element } from "../common/dom";
import { type Change, SHARES } from "../model/change";
import type { Comparison } from "../model/comparison";
import { Kind } from "../model/profile";
import { CHANGE_STEPS, type Look } from "../view/painter";

const STEP_WIDTH = 34;

export function changeLegend(
  { terms: { figures, noiseOf }, drawsBothSides, drawn }: Comparison,
  swatch: (look: Look, width?: number) => HTMLCanvasElement,
): HTMLLIElement[] {
  const key = (name: string, points: number, rest: Partial<Change> = {}, width?: number) => {
    const func = { names: [name], module: "", kind: Kind.Code, kernel: false };
    const plain = { figures: SHARES, before: 0, after: 0, isNoise: false };
    const change: Change = { ...plain, weights: [1, 1], difference: points, points, ...rest };
    return swatch({ func, change }, width);
  };
  const steps = (sign: number) =>
    [0, ...CHANGE_STEPS].map((least) => {
      const name = least === 0 ? `${sign > 0 ? ">" : "<"}0` : `${sign > 0 ? "+" : "−"}${least}`;
      return key(name, sign * (least || 0.5), {}, STEP_WIDTH);
    });
  const ramp = element("span", { className: "ramp" }, ...steps(-1).reverse(), ...steps(1));
  const item = (...parts: (Node | string)[]) => element("li", {}, ...parts);
  const scale = figures.unit ? "Change, in percent of all before" : "Change in share, in points";
  const items = [item(scale, ramp), item(key("", 0), "same")];
  if (noiseOf) items.push(item(key("", 1, { isNoise: true }), "~ noise"));
  items.push(item(key("", 1, { weights: [0, 1] }), drawsBothSides ? "added" : "not in the rest"));
  if (!drawsBothSides) return items;
  const figuresLine = drawn.profile.diff?.explanation ?? "";
  const widths = `A box's width is the mean of before and after. ${figuresLine}`;
  return [
    ...items,
    item(key("", -1, { weights: [1, 0] }), "removed"),
    element("li", { className: "explanation" }, widths),
  ];
}
