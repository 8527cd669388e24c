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
  groupsDigits: boolean;
  /** Empty unless there is nothing to draw. */
  emptyText: string;
  valuePerWeight: number[];
  legend: [style: string, text: string][];
  functions: DiffFunction[];
  shades: Shade[];
  /**
   * Runs of stacks with one total, each the only callee of the one before. The last stack as a
   * row; the run of the first one's caller; the functions of all but the last.
   */
  nodes: number[][];
  /** The function; before, after and shade of the total, then of self. */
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

const PARENT = 7;
const CALLERS = 8;
const NO_SELF = data.shades.findIndex(({ status }) => status === "same");

interface Run {
  numbers: number[];
  length: number;
  /** These two are its first stack's. */
  index: number;
  depth: number;
  parent: Run | undefined;
  children: Run[];
}

const runs: Run[] = [];
for (const numbers of data.nodes) {
  const previous = runs[runs.length - 1] as Run | undefined;
  const parent = runs[numbers[PARENT]] as Run | undefined;
  const run: Run = {
    numbers,
    length: numbers.length - CALLERS + 1,
    index: previous ? previous.index + previous.length : 0,
    depth: parent ? parent.depth + parent.length : 0,
    parent,
    children: [],
  };
  parent?.children.push(run);
  runs.push(run);
}

const madeStacks = new Map<number, Stack>();

function stackIn(run: Run, offset: number): Stack {
  const stack = madeStacks.get(run.index + offset) ?? new Stack(run, offset);
  madeStacks.set(stack.index, stack);
  return stack;
}

export class Stack extends Entry {
  /** In preorder. */
  readonly index: number;
  readonly depth: number;

  constructor(
    private readonly run: Run,
    private readonly offset: number,
  ) {
    super(
      offset === run.length - 1
        ? run.numbers
        : [run.numbers[CALLERS + offset], ...run.numbers.slice(1, 4), 0, 0, NO_SELF],
    );
    this.index = run.index + offset;
    this.depth = run.depth + offset;
  }

  get parent(): Stack | undefined {
    const { run, offset } = this;
    if (offset > 0) return stackIn(run, offset - 1);
    return run.parent && stackIn(run.parent, run.parent.length - 1);
  }
  get children(): Stack[] {
    const { run, offset } = this;
    if (offset < run.length - 1) return [stackIn(run, offset + 1)];
    return run.children.map((child) => stackIn(child, 0));
  }
}

/** Largest change first. */
export const rows = data.rows.map((numbers) => new Entry(numbers));

export const root = stackIn(runs[0], 0);

export function stackAt(index: number): Stack | undefined {
  if (!Number.isInteger(index) || index < 0) return undefined;
  const made = madeStacks.get(index);
  if (made) return made;
  const run = runs.find((each) => index < each.index + each.length);
  return run && stackIn(run, index - run.index);
}

/** The weights before and after of the stacks with one of these functions, each counted once. */
export function weightsThrough(functions: Set<DiffFunction>): number[] {
  const weights = [0, 0];
  const isMatch = (value: number, at: number) =>
    (at === 0 || at >= CALLERS) && functions.has(data.functions[value]);
  const waiting = [runs[0]];
  for (let run = waiting.pop(); run; run = waiting.pop()) {
    if (!run.numbers.some(isMatch)) for (const child of run.children) waiting.push(child);
    else for (const side of [0, 1]) weights[side] += run.numbers[1 + side];
  }
  return weights;
}
