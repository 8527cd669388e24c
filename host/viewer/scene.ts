import { layOut, type Layout } from "./layout";
import type { CallTree } from "./model/call_tree";
import { mergeByCaller } from "./model/merge";
import type { Measure, Profile } from "./model/profile";
import { type Matches, search } from "./model/search";
import type { Cursor, State } from "./state";

/** All that follows from a state, for drawing and input to read. */
export interface Scene {
  profile: Profile;
  measure: Measure;
  tree: CallTree;
  zoom: number;
  matches: Matches | null;
  layout: Layout;
  cursor: Cursor | null;
}

function rememberLast<Arguments extends unknown[], Result>(
  compute: (...values: Arguments) => Result,
): (...values: Arguments) => Result {
  let last: { values: Arguments; result: Result } | undefined;
  return (...values) => {
    if (!last?.values.every((value, i) => value === values[i])) {
      last = { values, result: compute(...values) };
    }
    return last.result;
  };
}

/** Each step runs again only when its own inputs change. */
export function sceneMaker(): (profile: Profile, state: State, width: number) => Scene {
  const treeOf = rememberLast(mergeByCaller);
  const matchesOf = rememberLast(search);
  const layoutOf = rememberLast(layOut);
  return (profile, state, width) => {
    const measure = profile.measures[state.measure];
    const tree = treeOf(profile, measure);
    const zoom = tree.follow(state.zoom);
    const matches = matchesOf(profile, tree, state.search);
    const layout = layoutOf(tree, zoom, width);
    return { profile, measure, tree, zoom, matches, layout, cursor: state.cursor };
  };
}
