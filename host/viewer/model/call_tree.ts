export const ROOT = 0;
export const NONE = -1;

/**
 * Stacks merged by function. A node is an index into the columns, and is above its parent's, so
 * that one pass backwards sums a subtree and nothing has to recurse.
 */
export class CallTree {
  size = 0;
  readonly func: Int32Array;
  readonly parent: Int32Array;
  readonly depth: Int32Array;
  readonly self: Float64Array;
  readonly total: Float64Array;
  /** The part of the total in which the function was inlined. */
  readonly inlined: Float64Array;
  /** The heaviest of the frames merged here, for its file and line; NONE for a thread. */
  readonly frame: Int32Array;

  private readonly lastChild: Int32Array;
  private readonly previousSibling: Int32Array;
  /** For nodes with several children only: most of a large tree is unbranched. */
  private readonly branches = new Map<number, Map<number, number>>();

  constructor(rootFunc: number, capacity: number) {
    this.func = new Int32Array(capacity);
    this.parent = new Int32Array(capacity).fill(NONE);
    this.depth = new Int32Array(capacity);
    this.self = new Float64Array(capacity);
    this.total = new Float64Array(capacity);
    this.inlined = new Float64Array(capacity);
    this.frame = new Int32Array(capacity).fill(NONE);
    this.lastChild = new Int32Array(capacity).fill(NONE);
    this.previousSibling = new Int32Array(capacity);
    this.func[this.size++] = rootFunc;
  }

  find(parent: number, func: number): number {
    const last = this.lastChild[parent];
    if (last === NONE || this.func[last] === func) return last;
    return this.branches.get(parent)?.get(func) ?? NONE;
  }

  findOrAdd(parent: number, func: number): number {
    const found = this.find(parent, func);
    if (found !== NONE) return found;
    const node = this.size++;
    const sibling = this.lastChild[parent];
    if (sibling !== NONE) {
      const others = this.branches.get(parent) ?? new Map<number, number>();
      this.branches.set(parent, others.set(this.func[sibling], sibling));
    }
    this.func[node] = func;
    this.parent[node] = parent;
    this.depth[node] = this.depth[parent] + 1;
    this.previousSibling[node] = sibling;
    this.lastChild[parent] = node;
    return node;
  }

  /** In order of name. */
  children(node: number): number[] {
    const children = [];
    for (let child = this.lastChild[node]; child !== NONE; child = this.previousSibling[child]) {
      children.push(child);
    }
    return children.sort((a, b) => this.func[a] - this.func[b]);
  }

  /** The functions from the root down: a name for the node that outlives this tree. */
  pathTo(node: number): number[] {
    const path = [];
    for (let at = node; at !== ROOT; at = this.parent[at]) path.push(this.func[at]);
    return path.reverse();
  }

  /** The node at the end of as much of the path as this tree has. */
  follow(path: number[]): number {
    let node = ROOT;
    for (const func of path) {
      const child = this.find(node, func);
      if (child === NONE) break;
      node = child;
    }
    return node;
  }
}
