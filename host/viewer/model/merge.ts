import { CallTree, NONE, ROOT } from "./call_tree";
import type { Measure, Profile } from "./profile";

/** The stacks that one thread name's samples pass through, callers first, with their weights. */
interface ThreadStacks {
  func: number;
  stacks: Int32Array;
  self: Float64Array;
  total: Float64Array;
}

function samplesByThreadName(profile: Profile, measure: Measure): Map<number, number[]> {
  const groups = new Map<number, number[]>(profile.threads.map((thread) => [thread.function, []]));
  const groupOfThread = profile.threads.map((thread) => groups.get(thread.function) ?? []);
  for (let i = 0; i < measure.stack.length; i++) {
    if (measure.weight[i] > 0) groupOfThread[measure.thread[i]].push(i);
  }
  return groups;
}

function weighStacks(profile: Profile, measure: Measure): ThreadStacks[] {
  const { parent } = profile.stacks;
  const self = new Float64Array(parent.length);
  const total = new Float64Array(parent.length);
  const reachedBy = new Int32Array(parent.length).fill(NONE);
  const reached = new Int32Array(parent.length);
  const threads = [];
  for (const [func, samples] of samplesByThreadName(profile, measure)) {
    if (samples.length === 0) continue;
    let count = 0;
    for (const sample of samples) {
      const leaf = measure.stack[sample];
      // Ends at the empty stack, which is its own parent.
      for (let stack = leaf; reachedBy[stack] !== func; stack = parent[stack]) {
        reachedBy[stack] = func;
        reached[count++] = stack;
        self[stack] = total[stack] = 0;
      }
      self[leaf] += measure.weight[sample];
    }
    const stacks = reached.slice(0, count).sort();
    const thread = { func, stacks, self: new Float64Array(count), total: new Float64Array(count) };
    for (let i = count - 1; i >= 0; i--) {
      const stack = stacks[i];
      thread.self[i] = self[stack];
      thread.total[i] = total[stack] + self[stack];
      total[parent[stack]] += thread.total[i];
    }
    threads.push(thread);
  }
  return threads;
}

/** The whole profile, then each thread name, then functions from the outermost in. */
export function mergeByCaller(profile: Profile, measure: Measure): CallTree {
  const { frames, stacks } = profile;
  const threads = weighStacks(profile, measure);
  const capacity = threads.reduce((sum, thread) => sum + thread.stacks.length, 1);
  const tree = new CallTree(profile.all, capacity);
  const nodeOfStack = new Int32Array(stacks.parent.length);
  const heaviest = new Float64Array(capacity);
  for (const thread of threads) {
    const top = (nodeOfStack[0] = tree.findOrAdd(ROOT, thread.func));
    tree.self[top] = thread.self[0];
    tree.total[top] = thread.total[0];
    tree.total[ROOT] += thread.total[0];
    for (let i = 1; i < thread.stacks.length; i++) {
      const stack = thread.stacks[i];
      const frame = stacks.frame[stack];
      const node = tree.findOrAdd(nodeOfStack[stacks.parent[stack]], frames.function[frame]);
      nodeOfStack[stack] = node;
      tree.self[node] += thread.self[i];
      tree.total[node] += thread.total[i];
      if (frames.inlined[frame]) tree.inlined[node] += thread.total[i];
      if (thread.total[i] > heaviest[node]) {
        heaviest[node] = thread.total[i];
        tree.frame[node] = frame;
      }
    }
  }
  return tree;
}
