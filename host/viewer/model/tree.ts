export const ROOT = 0;
export const NONE = -1;

/** Nodes are indices into the columns. */
export interface Tree {
  parent: ArrayLike<number>;
  depth: ArrayLike<number>;
  total: ArrayLike<number>;
  /** From left to right. */
  children(node: number): number[];
}
