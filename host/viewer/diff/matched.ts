import type { Query } from "../common/query";
import { matchText, percentText } from "../common/text";

/** "10.00% → 25.00% matched", from the weights before and after. */
export function sidesMatchText(query: Query, matched: number[], wholes: number[]): string {
  if (matched.every((weight) => weight === 0)) return matchText(query, 0, 1);
  const shares = matched.map((weight, side) => percentText(weight, wholes[side])).join(" → ");
  return `${shares} matched${query.remark}`;
}
