import { narrowToSpans } from "./latency/model/spans";
import { type Activity, binActivity, type Census, takeCensus } from "./model/activity";
import { type Comparison, compareWithRest } from "./model/comparison";
import { compareSides } from "./model/diff";
import { NONE } from "./model/tree";
import { Keys, sameWithWeight } from "./model/keys";
import { MergedTree } from "./model/merged_tree";
import { findPaths } from "./model/paths";
import type { Measure, Profile } from "./model/profile";
import { rankFunctions } from "./model/ranking";
import { type Matches, search } from "./model/search";
import { type Filter, weigh, type Weights } from "./model/weights";
import { type Rows, stackRows, type Trees } from "./rows";
import { hasRange, type State, tickOf } from "./state";

/** All that follows from a state, for drawing and input to read. */
export interface Scene {
  state: State;
  profile: Profile;
  keys: Keys;
  measure: Measure;
  census: Census;
  filter: Filter;
  activity: Activity;
  weights: Weights;
  /** The scene's weights are those that it draws. Null also if a selection has no rest. */
  comparison: Comparison | null;
  matches: Matches | null;
  ranking: number[];
  /** NONE also when the state names a function that the profile lacks. */
  pivot: number;
  trees: Trees;
  zoomed: { tree: MergedTree; node: number };
  graph: Rows;
}

export function rememberLast<Arguments extends unknown[], Result>(
  compute: (...values: Arguments) => Result,
): (...values: Arguments) => Result {
  let last: { values: Arguments; result: Result } | undefined;
  return (...values) => {
    if (!last?.values.every((value, i) => Object.is(value, values[i]))) {
      last = { values, result: compute(...values) };
    }
    return last.result;
  };
}

function parseFilter(tickNs: number, ...texts: string[]): Filter {
  const [pid, tid, cpu] = texts.map((text) => (text === "" ? null : Number(text)));
  const [fromTick, toTick] = [tickOf(texts[3], tickNs, 0), tickOf(texts[4], tickNs, Infinity)];
  return { pid, tid, cpu, fromTick, toTick };
}

function growTrees(weights: Weights, pivot: number, inverted: boolean): Trees {
  if (pivot === NONE) {
    const main = new MergedTree(weights, weights.profile.all, inverted ? "leaves" : "callees");
    return { main, callers: null };
  }
  const main = new MergedTree(weights, pivot, "callees");
  return { main, callers: new MergedTree(weights, pivot, "callers") };
}

const narrowed = /* @__PURE__ */ rememberLast(narrowToSpans);

/** Each step runs again only when its own inputs change. */
export function sceneMaker(): (profile: Profile, state: State, width: number) => Scene {
  const keysOf = rememberLast((profile: Profile) => new Keys(profile));
  const pathsOf = rememberLast(findPaths);
  const censusOf = rememberLast(takeCensus);
  const filterOf = rememberLast(parseFilter);
  const activityOf = rememberLast(binActivity);
  const weightsOf = rememberLast(weigh);
  const anyTimeOf = rememberLast(
    (pid: Filter["pid"], tid: Filter["tid"], cpu: Filter["cpu"], spans: Filter["spans"]) => ({
      ...{ pid, tid, cpu, spans },
      ...{ fromTick: 0, toTick: Infinity },
    }),
  );
  const allWeightsOf = rememberLast(weigh);
  const comparisonOf = rememberLast(compareWithRest);
  const diffOf = rememberLast(compareSides);
  const matchesOf = rememberLast(search);
  const rankingOf = rememberLast(rankFunctions);
  const treesOf = rememberLast(growTrees);
  const rowsOf = rememberLast(stackRows);
  return rememberLast((profile, state, width) => {
    const keys = keysOf(profile);
    const { measures, tickNs } = profile;
    const measure = measures.find(({ name }) => name === state.measure) ?? measures[0];
    const census = censusOf(profile, measure);
    let filter = filterOf(tickNs, state.pid, state.tid, state.cpu, state.from, state.to);
    if (WITH_LATENCY) filter = narrowed(filter, profile, state.span, state.least, state.below);
    const paths = pathsOf(profile, measure);
    let comparison = profile.diff ? diffOf(profile, profile.diff, paths, filter) : null;
    const weights = comparison?.drawn ?? weightsOf(profile, measure, paths, filter);
    if (!comparison && state.compare === "rest" && hasRange(state)) {
      const anyTime = anyTimeOf(filter.pid, filter.tid, filter.cpu, filter.spans);
      const all = allWeightsOf(profile, measure, weights.paths, anyTime);
      comparison = comparisonOf(measure, all, weights);
    }
    const matches = matchesOf(weights, state.search);
    const pivot = state.pivot === "" ? NONE : sameWithWeight(weights, keys.find(state.pivot));
    const trees = treesOf(weights, pivot, state.view === "inverted");
    const tree = (state.side === "callers" && trees.callers) || trees.main;
    const node = tree.follow(state.zoom.map((key) => keys.find(key)));
    return {
      ...{ state, profile, keys, measure, census, filter, weights, matches, pivot, trees },
      activity: activityOf(profile, measure, census, filter.pid, filter.cpu),
      comparison,
      ranking: rankingOf(weights, comparison, matches, state.sort),
      zoomed: { tree, node },
      graph: rowsOf(trees, tree, node, width),
    };
  });
}
