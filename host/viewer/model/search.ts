import { parseQuery, type Query } from "../common/text";
import { ROOT } from "./tree";
import type { MergedTree } from "./merged_tree";
import { isFunction } from "./profile";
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

export function search({ profile, paths, total }: Weights, text: string): Matches | null {
  if (text === "") return null;
  const query = parseQuery(text);
  // A program is often named like its functions, and its thread would match every sample.
  const matched = profile.functions.map((func) => isFunction(func) && query.matches(func.names[0]));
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
