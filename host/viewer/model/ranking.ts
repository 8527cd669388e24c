import type { Comparison } from "./comparison";
import { isFunction, moduleName } from "./profile";
import type { Matches } from "./search";
import type { Weights } from "./weights";

/**
 * The table's functions. `sort` is a column, after "-" for descending order. In a comparison, a
 * column of costs is in order of the size of their change, and noise counts as none.
 */
export function rankFunctions(
  weights: Weights,
  comparison: Comparison | null,
  matches: Matches | null,
  sort: string,
): number[] {
  const { functions } = weights.profile;
  const { self, total } = weights.ofFunction;
  const before = comparison?.before.weights.ofFunction.total;
  const hasCost = (id: number) => total[id] > 0 || (!!before && before[id] > 0);
  const ids = [...functions.keys()].filter(
    (id) => hasCost(id) && isFunction(functions[id]) && (!matches || matches.matched[id]),
  );
  const sign = sort.startsWith("-") ? -1 : 1;
  const column = sort.replace("-", "");
  if (column === "name") return sign > 0 ? ids : ids.reverse();
  let values: ArrayLike<number> = column === "total" ? total : self;
  if (column === "module") {
    const names = functions.map(moduleName);
    const places = new Map([...new Set(names)].sort().map((name, place) => [name, place]));
    values = names.map((name) => places.get(name) ?? 0);
  } else if (comparison) {
    values = functions.map((_, id) => {
      const { points, isNoise } = comparison.ofFunction(id, column === "total" ? "total" : "self");
      return isNoise ? 0 : Math.abs(points);
    });
  }
  return ids.sort((a, b) => sign * (values[a] - values[b]) || total[b] - total[a]);
}
