// What the page says of a comparison, wherever it would otherwise give one share.

import { type Change, changeSentence, changeText, sidesText, valueText } from "../model/change";
import type { Comparison } from "../model/comparison";
import type { MergedTree } from "../model/merged_tree";
import type { Measure } from "../model/profile";

type AmountText = (weight: number, measure: Measure) => string;

/** "20.00% → 40.00% total (+20.00) · 10.00% → 10.00% self (0)" */
export function costsText(comparison: Comparison, func: number): string {
  const part = (cost: "total" | "self") => {
    const change = comparison.ofFunction(func, cost);
    return `${sidesText(change)} ${cost} (${changeText(change)})`;
  };
  return `${part("total")} · ${part("self")}`;
}

function sideFact(change: Change, side: number, amount: (weight: number) => string): string {
  const { figures, weights } = change;
  const value = `${valueText(figures, side === 0 ? change.before : change.after)} ${figures.unit}`;
  const weight = amount(weights[side]);
  return value === weight ? value : `${value.trim()} · ${weight}`;
}

/** The costs in a box's tooltip. */
export function changeFacts(
  comparison: Comparison,
  tree: MergedTree,
  node: number,
  amountText: AmountText,
): string[][] {
  const total = comparison.ofNode(tree, node, "total");
  const self = tree.self(node) === null ? null : comparison.ofNode(tree, node, "self");
  const everywhere = (cost: "total" | "self") => comparison.ofFunction(tree.func[node], cost);
  const isAll = (part: Change | null, cost: "total" | "self") =>
    (part?.weights ?? [0, 0]).join() === everywhere(cost).weights.join();
  const isOnlyHere = isAll(total, "total") && isAll(self, "self");
  return [
    ...comparison.sides.map(({ name, measure }, side) => [
      name,
      sideFact(total, side, (weight) => amountText(weight, measure)),
    ]),
    ["Change", changeSentence(total)],
    ["Self", self ? `${sidesText(self)} (${changeText(self)})` : ""],
    ["Everywhere", isOnlyHere ? "" : costsText(comparison, tree.func[node])],
  ];
}

/** Empty unless a filter has left only one side, whose shares then stay those of its whole. */
export function oneSidedText(comparison: Comparison | null): string {
  if (!comparison || comparison.terms.figures.unit) return "";
  const left = comparison.sides.filter(({ weights }) => weights.whole > 0);
  return left.length === 1 ? `Only ${left[0].name.toLowerCase()}: shares are of all of it` : "";
}
