import { NONE, ROOT } from "./tree";
import { enlarged } from "./paths";
import type { Weights } from "./weights";

/** Where a tree leads from its root. "leaves" is to self time first, and from there to callers. */
export type Direction = "callees" | "callers" | "leaves";

/** Paths with a weight each, in columns that are reused and so longer than `size`. */
class PathList {
  size = 0;
  path: Int32Array;
  weight: Float64Array;

  constructor(capacity: number) {
    this.path = new Int32Array(capacity);
    this.weight = new Float64Array(capacity);
  }

  reserve(size: number): void {
    this.path = enlarged(this.path, size);
    this.weight = enlarged(this.weight, size);
  }

  /** There must be room. */
  push(path: number, weight: number): void {
    this.path[this.size] = path;
    this.weight[this.size++] = weight;
  }
}

/** Shared by all trees, since large arrays made for each pivot keep the collector busy. */
const nextSteps = new PathList(0);

/**
 * Paths merged by function, outwards from every outermost call of one function. A node's children
 * are merged when first asked for, so the work follows what is wide enough to draw.
 */
export class MergedTree {
  readonly func: number[] = [];
  readonly parent: number[] = [];
  readonly depth: number[] = [];
  readonly total: number[] = [];

  /** A node stands for the members from its `start` up to its `end`. */
  private readonly members: PathList;
  private readonly start: number[] = [];
  private readonly end: number[] = [];
  private readonly childLists = new Map<number, number[]>();
  /** By function, while merging: a count of steps, then where the next goes; and their weight. */
  private readonly slots: Int32Array;
  private readonly sums: Float64Array;

  constructor(
    readonly weights: Weights,
    rootFunc: number,
    readonly direction: Direction,
  ) {
    const { paths, total, profile, ofFunction } = weights;
    this.slots = new Int32Array(profile.functions.length);
    this.sums = new Float64Array(profile.functions.length);
    this.members = new PathList(paths.size);
    nextSteps.reserve(paths.size);
    for (let path = paths.firstCall[rootFunc]; path !== NONE; path = paths.nextCall[path]) {
      if (total[path] > 0) this.members.push(path, total[path]);
    }
    this.addNode(NONE, rootFunc, ofFunction.total[rootFunc], 0);
  }

  /** By name in the whole profile's graph, so that it keeps its shape; else heaviest first. */
  children(node: number): number[] {
    let children = this.childLists.get(node);
    if (!children) {
      const { func, total } = this;
      const byName = this.direction === "callees" && func[ROOT] === this.weights.profile.all;
      this.stepFrom(node);
      children = this.mergeSteps(node);
      children.sort((a, b) => (byName ? 0 : total[b] - total[a]) || func[a] - func[b]);
      this.childLists.set(node, children);
    }
    return children;
  }

  /** Null for a caller, whose box holds only time spent beneath it. */
  self(node: number): number | null {
    if (this.direction === "callees") return this.sum(node, (path) => this.weights.self[path]);
    return this.direction === "leaves" && this.depth[node] === 1 ? this.total[node] : null;
  }

  /** The part of the total in which the function was inlined. */
  inlined(node: number): number {
    return this.sum(node, (path, weight) => (this.wasInlined(path) ? weight : 0));
  }

  /** Stops at the first call that was not inlined, which is usually the first. */
  isInlined(node: number): boolean {
    for (let i = this.start[node]; i < this.end[node]; i++) {
      if (!this.wasInlined(this.members.path[i])) return false;
    }
    return true;
  }

  /** The heaviest of the frames merged here, for its file and line; NONE for a thread. */
  frame(node: number): number {
    const byFrame = new Map<number, number>();
    let [heaviest, most] = [NONE, 0];
    for (let i = this.start[node]; i < this.end[node]; i++) {
      const frame = this.weights.paths.frame[this.members.path[i]];
      const weight = (byFrame.get(frame) ?? 0) + this.members.weight[i];
      byFrame.set(frame, weight);
      if (weight > most) [heaviest, most] = [frame, weight];
    }
    return heaviest;
  }

  sum(node: number, value: (path: number, weight: number) => number): number {
    const { path, weight } = this.members;
    let sum = 0;
    for (let i = this.start[node]; i < this.end[node]; i++) sum += value(path[i], weight[i]);
    return sum;
  }

  /** The functions from the root outwards. */
  trailTo(node: number): number[] {
    const trail = [];
    for (let at = node; at !== ROOT; at = this.parent[at]) trail.push(this.func[at]);
    return trail.reverse();
  }

  /** The node at the end of as much of the trail as this tree has. */
  follow(trail: number[]): number {
    let node = ROOT;
    for (const func of trail) {
      const child = this.children(node).find((other) => this.func[other] === func);
      if (child === undefined) break;
      node = child;
    }
    return node;
  }

  private wasInlined(path: number): boolean {
    const frame = this.weights.paths.frame[path];
    return frame !== NONE && this.weights.profile.frames.inlined[frame] === 1;
  }

  /** Its members end where those made room for so far do. */
  private addNode(parent: number, func: number, total: number, start: number): number {
    this.parent.push(parent);
    this.depth.push(parent === NONE ? 0 : this.depth[parent] + 1);
    this.total.push(total);
    this.start.push(start);
    this.end.push(this.members.size);
    return this.func.push(func) - 1;
  }

  /** No node has more members, or more steps, than there are paths. */
  private stepFrom(node: number): void {
    const { members } = this;
    const { paths, self, total } = this.weights;
    nextSteps.size = 0;
    if (this.direction === "leaves" && node === ROOT) {
      for (let path = ROOT; path < paths.size; path++) {
        if (self[path] > 0) nextSteps.push(path, self[path]);
      }
      return;
    }
    const toCallees = this.direction === "callees";
    for (let i = this.start[node]; i < this.end[node]; i++) {
      const path = members.path[i];
      if (toCallees) {
        for (let next = paths.firstChild[path]; next !== NONE; next = paths.nextSibling[next]) {
          if (total[next] > 0) nextSteps.push(next, total[next]);
        }
      } else if (paths.parent[path] > ROOT) {
        nextSteps.push(paths.parent[path], members.weight[i]);
      }
    }
  }

  /** A counting sort of the steps into one new node for each function. */
  private mergeSteps(node: number): number[] {
    const { members, slots, sums } = this;
    const { size, path, weight } = nextSteps;
    const { func } = this.weights.paths;
    const ids = [];
    for (let i = 0; i < size; i++) {
      const id = func[path[i]];
      if (slots[id]++ === 0) ids.push(id);
      sums[id] += weight[i];
    }
    members.reserve(members.size + size);
    const children = ids.map((id) => {
      const start = members.size;
      members.size += slots[id];
      slots[id] = start;
      return this.addNode(node, id, sums[id], start);
    });
    for (let i = 0; i < size; i++) {
      const at = slots[func[path[i]]]++;
      members.path[at] = path[i];
      members.weight[at] = weight[i];
    }
    for (const id of ids) slots[id] = sums[id] = 0;
    return children;
  }
}
