// How one figure differs between the sides of a comparison, and the words for that.

import { percentText } from "../common/text";

export type Both<Value> = [before: Value, after: Value];

/** What a comparison's figures are in. */
export interface Figures {
  /** Empty for percentages of each side. */
  unit: string;
  decimals: number;
}

export const SHARES: Figures = { unit: "", decimals: 2 };

export interface Change {
  figures: Figures;
  weights: Both<number>;
  before: number;
  after: number;
  /** Exactly 0 if they are the same. */
  difference: number;
  /** The difference in percent of the whole before, which for shares is the difference itself. */
  points: number;
  isNoise: boolean;
}

export type Standing = "same" | "noise" | "added" | "removed" | "grew" | "shrank";

/** Noise comes first, since a few samples against none are no reason to say "added". */
export function standingOf({ weights, difference, isNoise }: Change): Standing {
  if (difference === 0) return "same";
  if (isNoise) return "noise";
  if (difference > 0) return weights[0] === 0 ? "added" : "grew";
  return weights[1] === 0 ? "removed" : "shrank";
}

const formats = new Map<number, Intl.NumberFormat>();

function digits({ decimals }: Figures, value: number): string {
  const format =
    formats.get(decimals) ??
    new Intl.NumberFormat("en", {
      minimumFractionDigits: decimals,
      maximumFractionDigits: decimals,
    });
  formats.set(decimals, format);
  return format.format(value);
}

/** "12.50%", or "1,250.0" without its unit. */
export function valueText(figures: Figures, value: number): string {
  return figures.unit ? digits(figures, value) : percentText(value, 100);
}

/** "20.00% → 40.00%", or "20.0 → 40.0 ms". */
export function sidesText({ figures, before, after }: Change): string {
  return `${valueText(figures, before)} → ${valueText(figures, after)} ${figures.unit}`.trim();
}

/** "+2.50", and "~+2.50" within noise. What rounds to nothing has no sign. */
export function changeText({ figures, difference, isNoise }: Change): string {
  if (difference === 0) return "0";
  const size = digits(figures, Math.abs(difference));
  const sign = !/[1-9]/.test(size) ? "" : difference > 0 ? "+" : "−";
  return `${isNoise ? "~" : ""}${sign}${size}`;
}

/** "+2.50 points, added" */
export function changeSentence(change: Change): string {
  const standing = standingOf(change);
  if (standing === "same") return "none";
  const text = `${changeText(change)} ${change.figures.unit || "points"}`;
  if (standing === "noise") return `${text}, within noise`;
  return standing === "added" || standing === "removed" ? `${text}, ${standing}` : text;
}
