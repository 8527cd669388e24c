// A function's source lines on both sides of a comparison.

import { element } from "../common/dom";
import { type Both, changeText, standingOf, valueText } from "../model/change";
import type { Comparison } from "../model/comparison";
import { type Line, type Listing, listLines, type Source } from "../model/source";

/** A listing, and the figures to write before its lines. */
export interface Shown {
  listing: Listing;
  /** Goes before the file's name. */
  label: string;
  headings: string[];
  cells: (line: Line) => HTMLElement[];
  /** The line with the most is scrolled to. */
  interest: (line: Line) => number;
}

function valueCell({ terms, sides }: Comparison, side: number, weight: number, func: number) {
  const { valuePerWeight, weights } = sides[side];
  const text = weight > 0 ? valueText(terms.figures, weight * valuePerWeight) : "";
  const title = text && weight.toLocaleString("en");
  const cell = element("td", { className: "cost", title }, text);
  cell.style.setProperty("--share", `${(100 * weight) / (weights.ofFunction.total[func] || 1)}%`);
  return cell;
}

function oneSide(comparison: Comparison, side: number, listing: Listing, func: number): Shown {
  const { name, valuePerWeight } = comparison.sides[side];
  return {
    listing,
    label: `${name}: `,
    headings: ["Self", "Total"],
    cells: ({ self, total }) => [self, total].map((of) => valueCell(comparison, side, of, func)),
    interest: ({ total }) => total * valuePerWeight,
  };
}

function bothSides(comparison: Comparison, listings: Both<Listing>, func: number): Shown {
  const [before, after] = listings.map(({ lines }) => new Map(lines.map((at) => [at.number, at])));
  const lines = [...new Map([...before, ...after]).values()].sort((a, b) => a.number - b.number);
  const changeOf = ({ number }: Line) => {
    const weights: Both<number> = [before.get(number)?.total ?? 0, after.get(number)?.total ?? 0];
    return comparison.ofPart(weights, func, "total");
  };
  return {
    listing: { ...listings[1], lines },
    label: "",
    headings: ["Before", "After", "Change"],
    cells(line) {
      const change = changeOf(line);
      const text = change.before + change.after > 0 ? changeText(change) : "";
      const difference = element("td", { className: "change" }, text);
      difference.dataset.change = standingOf(change);
      const sides = change.weights.map((weight, side) => valueCell(comparison, side, weight, func));
      return [...sides, difference];
    },
    interest: (line) => Math.abs(changeOf(line).difference),
  };
}

/** Lines move between builds, so a file that was built again is listed for each side. */
export function listSides(comparison: Comparison, sources: Both<Source>, func: number): Shown[] {
  const { diff } = comparison.drawn.profile;
  const [before, after] = comparison.sides.map(({ weights }, side) =>
    listLines(sources[side], weights, func),
  );
  return [...new Set([...after, ...before].map(({ file }) => file))].flatMap((file) => {
    const [was, is] = [before, after].map((side) => side.find((each) => each.file === file));
    const isUnchanged = !diff || diff.unchangedFiles.includes(file);
    if (was && is && isUnchanged) return bothSides(comparison, [was, is], func);
    return [
      ...(is ? [oneSide(comparison, 1, is, func)] : []),
      ...(was ? [oneSide(comparison, 0, was, func)] : []),
    ];
  });
}
