import { type Forms, type Group, parseQuery, type Query } from "../common/query";
import { ROOT } from "./tree";
import type { MergedTree } from "./merged_tree";
import { type Func, isFunction, Kind, moduleName } from "./profile";
import type { Weights } from "./weights";

export interface Matches {
  query: Query;
  /** By function. */
  matched: boolean[];
  /** By path: the weight with a match there or in a callee, each sample counted once. */
  below: Float64Array;
  /** By path: 1 for a match there or in a caller. */
  above: Uint8Array;
}

/** Null if it is not in that group. */
function formsIn(group: Group, func: Func): Forms | null {
  if (group === "threads") return isFunction(func) || func.kind === Kind.All ? null : func.names;
  if (!isFunction(func)) return null;
  return group === "functions" ? func.names : func.module ? [moduleName(func)] : null;
}

export function search({ profile, paths, total }: Weights, text: string): Matches | null {
  if (text === "") return null;
  const { functions } = profile;
  const query = parseQuery(text, (group) =>
    functions.map((func) => formsIn(group, func)).filter((forms) => forms !== null),
  );
  const matched = functions.map((func) => {
    const forms = formsIn(query.group, func);
    return !!forms && query.matches(forms);
  });
  const below = new Float64Array(paths.size);
  const above = new Uint8Array(paths.size);
  for (let path = paths.size - 1; path > ROOT; path--) {
    if (matched[paths.func[path]]) below[path] = total[path];
    below[paths.parent[path]] += below[path];
  }
  for (let path = ROOT + 1; path < paths.size; path++) {
    above[path] = matched[paths.func[path]] ? 1 : above[paths.parent[path]];
  }
  return { query, matched, below, above };
}

export function leadsToMatch({ below, above }: Matches, tree: MergedTree, node: number): boolean {
  const ahead = tree.direction === "callees" ? below : above;
  return tree.sum(node, (path) => ahead[path]) > 0;
}
