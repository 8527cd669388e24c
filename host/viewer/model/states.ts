// How a total splits among the thread states. A split is indexed as Profile.states.

import type { MergedTree } from "./merged_tree";
import { type Profile, RUNNING, type ThreadState } from "./profile";
import { NONE } from "./tree";
import type { Weights } from "./weights";

function splitter({ profile, paths }: Weights) {
  const split = profile.states.map(() => 0);
  const add = (path: number, weight: number) => {
    const frame = paths.frame[path];
    if (frame !== NONE) split[profile.frames.state[frame]] += weight;
    return weight;
  };
  return { split, add };
}

/** All 0 for what is no function. */
export function statesOfNode(tree: MergedTree, node: number): number[] {
  const { split, add } = splitter(tree.weights);
  tree.sum(node, add);
  return split;
}

export function statesOfFunction(weights: Weights, func: number): number[] {
  const { split, add } = splitter(weights);
  const { firstCall, nextCall } = weights.paths;
  for (let path = firstCall[func]; path !== NONE; path = nextCall[path]) {
    add(path, weights.total[path]);
  }
  return split;
}

/** Absent if that is running. */
export function heaviestState({ states }: Profile, split: number[]): ThreadState | undefined {
  const heaviest = split.indexOf(Math.max(...split));
  return heaviest === RUNNING ? undefined : states[heaviest];
}

/** " (sleeping)" or " (67% sleeping)", as shown_name in host/profiling/views/report_cells.h. */
export function statesSuffix(weights: Weights, func: number): string {
  const { states, functions } = weights.profile;
  const parts = statesOfFunction(weights, func).flatMap((weight, state) => {
    const { name } = states[state];
    const share = Math.round((100 * weight) / weights.ofFunction.total[func]);
    if (state === RUNNING || !share || functions[func].names[0] === `[${name}]`) return [];
    return share === 100 ? name : `${share}% ${name}`;
  });
  return parts.length > 0 ? ` (${parts.join(", ")})` : "";
}
