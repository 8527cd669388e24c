import { type Forms, type Group, parseQuery, type Query } from "../common/query";
import { ROOT } from "./tree";
import type { MergedTree } from "./merged_tree";
import { type Func, isFunction, Kind, moduleName } from "./profile";
import type { Weights } from "./weights";

export interface Matches {
  query: Query;
  /** By function. */
  matched: boolean[];
  /** Likewise, those for the table: the matches, and what runs in a matching program. */
  listed: boolean[];
  /** By path: the weight with a match there or in a callee, each sample counted once. */
  below: Float64Array;
  /** By path: 1 for a match there or in a caller. */
  above: Uint8Array;
}

function listFunctions({ profile, paths, total }: Weights, matched: boolean[]): boolean[] {
  const listed = [...matched];
  const isInProgram = new Uint8Array(paths.size);
  const programs = profile.functions.map((func, id) => matched[id] && !isFunction(func));
  if (!programs.includes(true)) return listed;
  for (let path = ROOT + 1; path < paths.size; path++) {
    isInProgram[path] = programs[paths.func[path]] ? 1 : isInProgram[paths.parent[path]];
    if (isInProgram[path] && total[path] > 0) listed[paths.func[path]] = true;
  }
  return listed;
}

/** Of other weights on the same paths. */
export function matchedWeight({ above }: Matches, { paths, total }: Weights): number {
  let weight = 0;
  for (let path = ROOT + 1; path < paths.size; path++) {
    if (above[path] > above[paths.parent[path]]) weight += total[path];
  }
  return weight;
}

/** Null if it is not in that group. */
function formsIn(group: Group, func: Func): Forms | null {
  if (group === "threads") return isFunction(func) || func.kind === Kind.All ? null : func.names;
  if (!isFunction(func)) return null;
  return group === "functions" ? func.names : func.module ? [moduleName(func)] : null;
}

export function search(weights: Weights, text: string): Matches | null {
  if (text === "") return null;
  const { profile, paths, total } = weights;
  const { functions } = profile;
  // A diff puts a program's name after some of its functions, which are not all of the program.
  const isProcessNamed = ({ kind, names }: Func) => kind === Kind.Process && names[0] === text;
  const isProgram = !!profile.diff && functions.some(isProcessNamed);
  const query = parseQuery(text, (group) =>
    isProgram && group === "functions"
      ? []
      : functions.map((func) => formsIn(group, func)).filter((forms) => forms !== null),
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
  return { query, matched, listed: listFunctions(weights, matched), below, above };
}

export function leadsToMatch({ below, above }: Matches, tree: MergedTree, node: number): boolean {
  const ahead = tree.direction === "callees" ? below : above;
  return tree.sum(node, (path) => ahead[path]) > 0;
}
