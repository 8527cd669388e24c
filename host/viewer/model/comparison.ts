// Two sides, and how each function's or box's share changed from the first to the second.

import { MergedTree } from "./merged_tree";
import type { Measure } from "./profile";
import { NONE, ROOT } from "./tree";
import { type Costs, type Weights, without } from "./weights";

/** Of a two-sided test at the 5% level. */
const CRITICAL_Z = 1.96;

/** The sides share their ids of functions, but need not share their paths. */
export interface Side {
  /** As it reads after "in". */
  name: string;
  weights: Weights;
  /** How many independent samples its whole stands for. */
  samples: number;
}

export interface Change {
  /** Shares of each side, from 0 to 1. */
  before: number;
  after: number;
  /** Their difference, in percentage points. */
  points: number;
  isNoise: boolean;
  /** The first side has none of it. */
  isAdded: boolean;
}

export function changeText({ points, isNoise }: Change): string {
  if (points === 0) return "0";
  return `${isNoise ? "~" : ""}${points > 0 ? "+" : "−"}${Math.abs(points).toFixed(2)}`;
}

/** The first side's tree of the same root and direction, and its node for each one met so far. */
interface Counterpart {
  tree: MergedTree;
  nodes: Map<number, number>;
}

export class Comparison {
  private readonly counterparts = new WeakMap<MergedTree, Counterpart>();

  /** Neither side may be empty. */
  constructor(
    readonly before: Side,
    readonly after: Side,
  ) {}

  ofFunction(func: number, cost: keyof Costs): Change {
    const weight = ({ weights }: Side) => weights.ofFunction[cost][func];
    return this.change(weight(this.before), weight(this.after));
  }

  /** Of the total of a node in one of the second side's trees. */
  ofNode(tree: MergedTree, node: number): Change {
    const other = this.counterparts.get(tree) ?? {
      tree: new MergedTree(this.before.weights, tree.func[ROOT], tree.direction),
      nodes: new Map([[ROOT, ROOT]]),
    };
    this.counterparts.set(tree, other);
    const unmet = [];
    for (let at = node; !other.nodes.has(at); at = tree.parent[at]) unmet.push(at);
    for (const at of unmet.reverse()) {
      const parent = other.nodes.get(tree.parent[at]) ?? NONE;
      const children = parent === NONE ? [] : other.tree.children(parent);
      other.nodes.set(at, children.find((id) => other.tree.func[id] === tree.func[at]) ?? NONE);
    }
    const found = other.nodes.get(node) ?? NONE;
    return this.change(found === NONE ? 0 : other.tree.total[found], tree.total[node]);
  }

  /**
   * The pooled z-test of `flamehost diff`, with one sample more of room. A brief side has single
   * samples of many rare stacks, and the test alone would believe in every one.
   */
  private change(weightBefore: number, weightAfter: number): Change {
    const before = weightBefore / this.before.weights.whole;
    const after = weightAfter / this.after.weights.whole;
    const [m, n] = [this.before.samples, this.after.samples];
    const pooled = (before * m + after * n) / (m + n);
    const error = Math.sqrt(Math.max(0, pooled * (1 - pooled) * (1 / m + 1 / n)));
    const difference = Math.abs(after - before) < 1e-12 ? 0 : after - before;
    const room = CRITICAL_Z * error + 1 / Math.min(m, n);
    const isNoise = difference !== 0 && Math.abs(difference) <= room;
    return { before, after, points: 100 * difference, isNoise, isAdded: before === 0 && after > 0 };
  }
}

/** Null if either has no weight. */
export function compareWithRest(measure: Measure, all: Weights, selection: Weights) {
  const rest = without(all, selection);
  if (rest.whole === 0 || selection.whole === 0) return null;
  const side = (name: string, weights: Weights): Side => ({
    name,
    weights,
    samples: weights.whole / measure.sampleWeight,
  });
  return new Comparison(side("the rest", rest), side("the selection", selection));
}
