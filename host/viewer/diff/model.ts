// Reads what host/profiling/diff/diff_html.cc writes. Every judgement was made there.

import { byId } from "../common/dom";

export interface DiffFunction {
  /** Ever shorter. */
  names: string[];
  module: string;
  kernel: boolean;
  searched: boolean;
}

interface Shade {
  style: string;
  status: "same" | "changed" | "added" | "removed";
  noise: boolean;
}

interface PageData {
  title: string;
  sides: string[];
  caveats: string[];
  explanation: string;
  /** What follows a figure: "%" or " ms". */
  suffix: string;
  decimals: number;
  valuePerWeight: number[];
  legend: [style: string, text: string][];
  functions: DiffFunction[];
  shades: Shade[];
  /** The function; before, after and shade of the total, then of self; a node's parent. */
  nodes: number[][];
  rows: number[][];
}

export interface Change extends Shade {
  weights: number[];
  before: number;
  after: number;
  change: number;
}

export const data = JSON.parse(byId("profile").textContent ?? "") as PageData;

function changeOf([was, is, shade]: number[]): Change {
  const [before, after] = [was * data.valuePerWeight[0], is * data.valuePerWeight[1]];
  const { style, status, noise } = data.shades[shade];
  const change = status === "same" ? 0 : after - before;
  return { style, status, noise, weights: [was, is], before, after, change };
}

/** Figures are made when asked for, since few of a large tree's stacks are ever drawn. */
export class Entry {
  constructor(private readonly numbers: number[]) {}

  get func(): DiffFunction {
    return data.functions[this.numbers[0]];
  }
  get total(): Change {
    return changeOf(this.numbers.slice(1, 4));
  }
  get self(): Change {
    return changeOf(this.numbers.slice(4, 7));
  }
}

export class Stack extends Entry {
  readonly depth: number;
  readonly children: Stack[] = [];

  constructor(
    numbers: number[],
    /** In preorder. */
    readonly index: number,
    readonly parent: Stack | undefined,
  ) {
    super(numbers);
    this.depth = parent ? parent.depth + 1 : 0;
    parent?.children.push(this);
  }
}

/** Largest change first. */
export const rows = data.rows.map((numbers) => new Entry(numbers));

export const stacks: Stack[] = [];
for (const numbers of data.nodes) {
  stacks.push(new Stack(numbers, stacks.length, stacks[numbers[7]]));
}
export const root = stacks[0];

/** The weights before and after of the stacks with one of these functions, each counted once. */
export function weightsThrough(functions: Set<DiffFunction>): number[] {
  const weights = [0, 0];
  const waiting = [root];
  for (let stack = waiting.pop(); stack; stack = waiting.pop()) {
    if (functions.has(stack.func)) stack.total.weights.forEach((w, side) => (weights[side] += w));
    else for (const child of stack.children) waiting.push(child);
  }
  return weights;
}
