// Two sides, and how each function or box changed from the first to the second. They are the two
// profiles of a diff, or the rest of a recording and a selection from it.

import { type Both, type Change, type Figures, SHARES } from "./change";
import { MergedTree } from "./merged_tree";
import { type NoiseOf, noiseWithin, scoreOf } from "./noise";
import { Kind, type Measure } from "./profile";
import { NONE, ROOT } from "./tree";
import { type Costs, type Weights, without } from "./weights";

/** Both sides have the same paths. */
export interface Side {
  name: string;
  /** For its unit, and the weight of a sample. */
  measure: Measure;
  weights: Weights;
  /** The weight that its shares are of. */
  whole: number;
  valuePerWeight: number;
}

export interface Terms {
  figures: Figures;
  /** Null if it cannot be judged. */
  noiseOf: NoiseOf | null;
  /** Only if the sides are all that the host judged: its order of their functions. */
  order?: ArrayLike<number>;
}

/** A side's tree of the same root and direction as a drawn one. */
class Counterpart {
  readonly tree: MergedTree;
  /** By the drawn tree's nodes that have been met so far. */
  private readonly nodes = new Map([[ROOT, ROOT]]);
  private readonly callees = new Map<number, Map<number, number>>();

  constructor(
    private readonly drawn: MergedTree,
    weights: Weights,
  ) {
    this.tree = new MergedTree(weights, drawn.func[ROOT], drawn.direction);
  }

  /** NONE if this side has nothing there. */
  find(node: number): number {
    const { drawn, nodes } = this;
    const unmet = [];
    for (let at = node; !nodes.has(at); at = drawn.parent[at]) unmet.push(at);
    for (const at of unmet.reverse()) {
      nodes.set(at, this.child(nodes.get(drawn.parent[at]) ?? NONE, drawn.func[at]));
    }
    return nodes.get(node) ?? NONE;
  }

  private child(parent: number, func: number): number {
    if (parent === NONE) return NONE;
    const { tree, callees } = this;
    const byFunction =
      callees.get(parent) ?? new Map(tree.children(parent).map((id) => [tree.func[id], id]));
    callees.set(parent, byFunction);
    return byFunction.get(func) ?? NONE;
  }
}

export class Comparison {
  private readonly counterparts = new WeakMap<MergedTree, Counterpart[]>();

  constructor(
    readonly sides: Both<Side>,
    /** What the widths of boxes follow. */
    readonly drawn: Weights,
    readonly terms: Terms,
  ) {}

  /** Otherwise the graph is the second side's, and lacks what only the first has. */
  get drawsBothSides(): boolean {
    return this.drawn !== this.sides[1].weights;
  }

  ofFunction(func: number, cost: keyof Costs): Change {
    const weights = this.each(({ weights }) => weights.ofFunction[cost][func]);
    return this.judged(weights, func, cost, !this.terms.order);
  }

  /** The node is in a tree of `drawn`. */
  ofNode(tree: MergedTree, node: number, cost: keyof Costs = "total"): Change {
    const others =
      this.counterparts.get(tree) ?? this.each(({ weights }) => new Counterpart(tree, weights));
    this.counterparts.set(tree, others);
    const weights = this.each((_, side) => {
      const [own, found] = [others[side].tree, others[side].find(node)];
      return found === NONE ? 0 : cost === "total" ? own.total[found] : (own.self(found) ?? 0);
    });
    const func = tree.func[node];
    const isSelf = cost === "self" || (tree.direction === "leaves" && tree.depth[node] === 1);
    const ofFunction = this.ofFunction(func, isSelf ? "self" : "total");
    // A box that is all of its function must not contradict the function's row.
    const isAll = ofFunction.weights.every((weight, side) => weight === weights[side]);
    if (isAll && this.drawn.profile.functions[func].kind !== Kind.Process) return ofFunction;
    return this.ofPart(weights, func, isSelf ? "self" : "total");
  }

  /** Of some of a function's weight, such as a line's. */
  ofPart(weights: Both<number>, func: number, cost: keyof Costs): Change {
    return this.judged(weights, func, cost, true);
  }

  /** Of any samples. Nothing is said of noise. */
  of(weightOf: (weights: Weights) => number): Change {
    return this.unjudged(this.each(({ weights }) => weightOf(weights)));
  }

  private each<Value>(of: (side: Side, index: number) => Value): Both<Value> {
    return [of(this.sides[0], 0), of(this.sides[1], 1)];
  }

  private unjudged(weights: Both<number>): Change {
    const { figures } = this.terms;
    const [before, after] = this.each(({ valuePerWeight }, side) => weights[side] * valuePerWeight);
    const difference = Math.abs(after - before) > 1e-14 * (after + before) ? after - before : 0;
    const [first, second] = this.each(({ whole, valuePerWeight }) => whole * valuePerWeight);
    const points = difference && (100 * difference) / (first || second);
    return { figures, weights, before, after, difference, points, isNoise: false };
  }

  private judged(weights: Both<number>, func: number, cost: keyof Costs, isPart: boolean): Change {
    const change = this.unjudged(weights);
    const noise = change.difference !== 0 && this.terms.noiseOf?.(func, cost);
    if (!noise) return change;
    const isShare = this.terms.figures.unit === "";
    const grains = this.each(({ measure }) => measure.sampleWeight * noise.grain);
    const score = scoreOf(
      this.each((_, side) => weights[side] / grains[side]),
      this.each((of, side) => (isShare ? of.whole : 1 / of.valuePerWeight) / grains[side]),
      isShare,
    );
    const partLimit = score > 0 ? noise.partGrewLimit : noise.partShrankLimit;
    change.isNoise = Math.abs(score) <= (isPart ? partLimit : noise.limit);
    return change;
  }
}

/** Null if either has no weight. */
export function compareWithRest(measure: Measure, all: Weights, selection: Weights) {
  const rest = without(all, selection);
  if (rest.whole === 0 || selection.whole === 0) return null;
  const side = (name: string, weights: Weights): Side => {
    return { name, measure, weights, whole: weights.whole, valuePerWeight: 100 / weights.whole };
  };
  return new Comparison([side("The rest", rest), side("Selection", selection)], selection, {
    figures: SHARES,
    noiseOf: noiseWithin(all.ofFunction.total, measure.sampleWeight),
  });
}
