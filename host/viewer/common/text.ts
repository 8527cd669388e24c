// Wording that the page and the SVG have in common.

import type { Query } from "./query";

export function percentText(part: number, whole: number): string {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.01 ? "<0.01%" : `${percent.toFixed(2)}%`;
}

/** `amount` is empty if nothing matched. */
export function matchedText(query: Query, amount: string): string {
  return (amount ? `${amount} matched` : "No match") + query.remark;
}

/** "25.00% matched", or from the weights before and after, "10.00% → 25.00% matched". */
export function matchText(query: Query, matched: number[], wholes: number[]): string {
  const shares = matched.map((weight, side) => percentText(weight, wholes[side])).join(" → ");
  return matchedText(query, matched.some((weight) => weight > 0) ? shares : "");
}

/** The first of a name's ever shorter forms that fits, else the last one cut, else nothing. */
export function fitLabel(forms: string[], fits: (text: string) => boolean): string {
  const whole = forms.find(fits);
  if (whole !== undefined) return whole;
  const characters = Array.from(forms[forms.length - 1]);
  const cut = (length: number) => characters.slice(0, length).join("") + "…";
  let longest = 0;
  for (let tooLong = characters.length; tooLong - longest > 1; ) {
    const middle = (longest + tooLong) >> 1;
    if (fits(cut(middle))) longest = middle;
    else tooLong = middle;
  }
  return longest >= 2 ? cut(longest) : "";
}
