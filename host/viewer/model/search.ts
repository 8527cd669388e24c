import { parseQuery, type Query } from "../common/text";
import { type CallTree, ROOT } from "./call_tree";
import { Kind, type Profile } from "./profile";

export interface Matches {
  query: Query;
  /** By function. */
  matched: boolean[];
  /** By node: the weight with a match there or below, each sample counted once. */
  weight: Float64Array;
}

export function search(profile: Profile, tree: CallTree, text: string): Matches | null {
  if (text === "") return null;
  const query = parseQuery(text);
  // A program is often named like its functions, and its thread would match every sample.
  const matched = profile.functions.map(
    ({ kind, names }) => kind !== Kind.All && kind !== Kind.Thread && query.matches(names[0]),
  );
  const weight = new Float64Array(tree.size);
  for (let node = tree.size - 1; node > ROOT; node--) {
    if (matched[tree.func[node]]) weight[node] = tree.total[node];
    weight[tree.parent[node]] += weight[node];
  }
  return { query, matched, weight };
}
