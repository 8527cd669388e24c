import type { Comparison } from "./comparison";
import { isFunction, moduleName } from "./profile";
import type { Matches } from "./search";
import type { Weights } from "./weights";

/** The order in which the page of a diff opens. It has no column. */
export const LARGEST_CHANGE = "-change";

/** The host's order if it has one. Else changes beyond noise lead, and of equals the callee. */
function byLargestChange(ids: number[], comparison: Comparison): number[] {
  const { order } = comparison.terms;
  const places = new Map(Array.from(order ?? [], (id, place) => [id, place]));
  const keyed = ids.map((id) => {
    const changes = [comparison.ofFunction(id, "self"), comparison.ofFunction(id, "total")];
    const [self, total] = changes.map(({ points }) => Math.round(Math.abs(points) * 1e7));
    const stands = changes.some(({ difference, isNoise }) => difference !== 0 && !isNoise);
    const place = places.get(id) ?? places.size;
    return { id, place, stands: Number(stands), largest: Math.max(self, total), self };
  });
  keyed.sort(
    (a, b) => a.place - b.place || b.stands - a.stands || b.largest - a.largest || b.self - a.self,
  );
  return keyed.map(({ id }) => id);
}

/** `column` is a cost, as in "self", or one side of it, as in "total-before". */
function comparedValue(comparison: Comparison, id: number, column: string): number {
  const change = comparison.ofFunction(id, column.startsWith("total") ? "total" : "self");
  if (column.endsWith("before")) return change.before;
  if (column.endsWith("after")) return change.after;
  if (change.isNoise) return 0;
  // A selection has no other order that is by size.
  return comparison.drawsBothSides ? change.points : Math.abs(change.points);
}

/**
 * The table's functions. `sort` is a column, after "-" for descending order. In a comparison, a
 * column of costs is in order of their change, and noise counts as none.
 */
export function rankFunctions(
  weights: Weights,
  comparison: Comparison | null,
  matches: Matches | null,
  sort: string,
): number[] {
  const { functions } = weights.profile;
  const { self, total } = weights.ofFunction;
  const before = comparison?.sides[0].weights.ofFunction.total;
  const hasCost = (id: number) => total[id] > 0 || (!!before && before[id] > 0);
  const ids = [...functions.keys()].filter(
    (id) => hasCost(id) && isFunction(functions[id]) && (!matches || matches.listed[id]),
  );
  if (comparison && sort === LARGEST_CHANGE) return byLargestChange(ids, comparison);
  const sign = sort.startsWith("-") ? -1 : 1;
  const column = sort.replace(/^-/, "");
  if (column === "name") return sign > 0 ? ids : ids.reverse();
  let values: ArrayLike<number> = column === "total" ? total : self;
  if (column === "module") {
    const names = functions.map(moduleName);
    const places = new Map([...new Set(names)].sort().map((name, place) => [name, place]));
    values = names.map((name) => places.get(name) ?? 0);
  } else if (comparison) {
    values = functions.map((_, id) => comparedValue(comparison, id, column));
  }
  return ids.sort((a, b) => sign * (values[a] - values[b]) || total[b] - total[a]);
}
