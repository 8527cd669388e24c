import { isFunction, moduleName } from "./profile";
import type { Matches } from "./search";
import type { Weights } from "./weights";

/** The table's functions. `sort` is a column, after "-" for descending order. */
export function rankFunctions(weights: Weights, matches: Matches | null, sort: string): number[] {
  const { functions } = weights.profile;
  const { self, total } = weights.ofFunction;
  const ids = [...functions.keys()].filter(
    (id) => total[id] > 0 && isFunction(functions[id]) && (!matches || matches.matched[id]),
  );
  const sign = sort.startsWith("-") ? -1 : 1;
  const column = sort.replace("-", "");
  if (column === "name") return sign > 0 ? ids : ids.reverse();
  let values: ArrayLike<number> = column === "total" ? total : self;
  if (column === "module") {
    const names = functions.map(moduleName);
    const places = new Map([...new Set(names)].sort().map((name, place) => [name, place]));
    values = names.map((name) => places.get(name) ?? 0);
  }
  return ids.sort((a, b) => sign * (values[a] - values[b]) || total[b] - total[a]);
}
