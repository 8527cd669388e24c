// The page's own filters and pivots neither gain nor lose weight. This needs no browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { layOut } from "../../host/viewer/layout";
import { MergedTree } from "../../host/viewer/model/merged_tree";
import { findPaths } from "../../host/viewer/model/paths";
import { Kind, type Profile } from "../../host/viewer/model/profile";
import { ROOT } from "../../host/viewer/model/tree";
import { type Filter, weigh, type Weights } from "../../host/viewer/model/weights";

const ROUNDS = 300;
const CODE = [0, 1, 2, 3];
const ALL = 4;
const THREAD_NAMES = [5, 6];
const ANY: Filter = { pid: null, tid: null, cpu: null, fromTick: 0, toTick: Infinity };

interface Sample {
  stack: number[];
  tid: number;
  cpu: number;
  tick: number;
  weight: number;
}

let seed = 9;
function below(end: number): number {
  seed = (seed * 48271) % 0x7fffffff;
  return seed % end;
}

function anySamples(): Sample[] {
  return Array.from({ length: below(20) }, () => ({
    stack: Array.from({ length: below(7) }, () => below(CODE.length)),
    tid: below(3),
    cpu: below(2),
    tick: below(50),
    weight: below(100),
  }));
}

function profileOf(samples: Sample[], hasDuration: boolean): Profile {
  const [parent, frame] = [[0], [0]];
  const ids = new Map<string, number>();
  const push = (caller: number, func: number) => {
    const id = ids.get(`${caller} ${func}`) ?? parent.length;
    ids.set(`${caller} ${func}`, id);
    [parent[id], frame[id]] = [caller, func];
    return id;
  };
  const column = (of: (sample: Sample) => number) => Int32Array.from(samples, of);
  const stack = column((sample) => sample.stack.reduce(push, 0));
  const kinds = [...CODE.map(() => Kind.Code), Kind.All, Kind.Thread, Kind.Thread];
  const none = new Int32Array(CODE.length);
  const empty = new Int32Array();
  return {
    title: "",
    board: "",
    tickNs: 1000,
    recordedTicks: [],
    states: [],
    functions: kinds.map((kind, id) => ({ names: [`f${id}`], module: "", kind, kernel: false })),
    all: ALL,
    frames: {
      ...{ files: [""], function: Int32Array.from(CODE), file: none, line: none },
      ...{ inlined: none, state: none, waitMechanism: none },
    },
    stacks: { parent: Int32Array.from(parent), frame: Int32Array.from(frame) },
    gaps: { from: empty, to: empty, cause: empty, count: empty, samplesBefore: empty },
    threads: [0, 1, 2].map((tid) => {
      const name = THREAD_NAMES[tid % 2];
      return { pid: tid >> 1, tid, function: name, boxes: [ALL, name], process: "" };
    }),
    measures: [
      {
        name: "",
        unit: { name: "", singular: "", isMicroseconds: false },
        hasDuration,
        hasRunningTime: false,
        legendStates: [],
        summary: "",
        emptyText: "",
        caveats: [],
        sampleWeight: 1,
        stack,
        tick: column(({ tick }) => tick),
        thread: column(({ tid }) => tid),
        cpu: column(({ cpu }) => cpu),
        weight: column(({ weight }) => weight),
      },
    ],
  };
}

function weightsOf(samples: Sample[], filter: Partial<Filter> = {}, hasDuration = false): Weights {
  const profile = profileOf(samples, hasDuration);
  const [measure] = profile.measures;
  return weigh(profile, measure, findPaths(profile, measure), { ...ANY, ...filter });
}

const sum = (values: number[]) => values.reduce((a, b) => a + b, 0);
const weightOf = (samples: Sample[]) => sum(samples.map(({ weight }) => weight));

/** Each node's total is its children's and what `own` says, all the way down. */
function checkTree(tree: MergedTree, own: (node: number) => number, node = ROOT): void {
  const children = tree.children(node);
  assert.equal(own(node) + sum(children.map((child) => tree.total[child])), tree.total[node]);
  for (const child of children) checkTree(tree, own, child);
}

test("each filter's parts add up to the whole", () => {
  for (let round = 0; round < ROUNDS; round++) {
    const samples = anySamples();
    const moment = below(60);
    for (const parts of [
      [{ pid: 0 }, { pid: 1 }],
      [{ tid: 0 }, { tid: 1 }, { tid: 2 }],
      [{ cpu: 0 }, { cpu: 1 }],
      [{ toTick: moment }, { fromTick: moment }],
    ]) {
      const wholes = parts.map((part) => weightsOf(samples, part, round % 2 === 1).whole);
      assert.equal(sum(wholes), weightOf(samples));
    }
  }
});

test("callees, callers and the inverted graph count each sample once", () => {
  for (let round = 0; round < ROUNDS; round++) {
    const samples = anySamples();
    const weights = weightsOf(samples);
    const inverted = new MergedTree(weights, ALL, "leaves");
    const ofSelf = inverted.children(ROOT).map((node) => inverted.total[node]);
    assert.equal(sum(ofSelf), weightOf(samples));
    for (const func of [...CODE, ALL]) {
      const through = samples.filter(({ stack }) => func === ALL || stack.includes(func));
      const callees = new MergedTree(weights, func, "callees");
      assert.equal(callees.total[ROOT], weightOf(through));
      checkTree(callees, (node) => callees.self(node) ?? NaN);
      if (func === ALL) continue;
      const ending = samples.filter(({ stack }) => stack[stack.length - 1] === func);
      assert.equal(weights.ofFunction.self[func], weightOf(ending));
      // Every chain of callers ends at a thread.
      const callers = new MergedTree(weights, func, "callers");
      assert.equal(callers.total[ROOT], weightOf(through));
      checkTree(callers, (node) => (callers.func[node] > ALL ? callers.total[node] : 0));
    }
  }
});

test("the deepest stack that a profile may have is laid out in every direction", () => {
  const stack = Array.from({ length: 100_000 }, (_, depth) => depth % 2);
  const sample = { stack: [...stack.slice(1), 2], tid: 0, cpu: 0, tick: 0, weight: 1 };
  const weights = weightsOf([sample]);
  assert.equal(layOut(new MergedTree(weights, ALL, "callees"), ROOT, 1000).length, 100_002);
  assert.equal(layOut(new MergedTree(weights, ALL, "leaves"), ROOT, 1000).length, 100_002);
  assert.equal(layOut(new MergedTree(weights, 2, "callers"), ROOT, 1000).length, 100_001);
});
