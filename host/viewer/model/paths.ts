import { NONE, ROOT } from "./tree";
import type { Measure, Profile } from "./profile";

/**
 * Every stack that a measure passes through, as one prefix tree: the whole profile, each process if
 * there are several, each thread name, then frames from the outermost in. A path is an index into
 * the columns, above its parent's, so that one pass backwards sums a subtree. Filters change the
 * weights on it, never its shape.
 */
export interface Paths {
  size: number;
  parent: Int32Array;
  func: Int32Array;
  /** NONE for the root, processes and threads. */
  frame: Int32Array;
  firstChild: Int32Array;
  nextSibling: Int32Array;
  /** 1 where no caller is the same function. Summing only these counts recursion once. */
  outermost: Uint8Array;
  /** By function and then by path: a chain of the function's outermost calls. */
  firstCall: Int32Array;
  nextCall: Int32Array;
  ofSample: Int32Array;
}

export function enlarged<List extends Int32Array | Float64Array>(list: List, size: number): List {
  if (size <= list.length) return list;
  const larger = list instanceof Int32Array ? new Int32Array(2 * size) : new Float64Array(2 * size);
  larger.set(list);
  return larger as List;
}

/** Chains together the samples of all threads with the same boxes, from the first such thread. */
function chainSamples({ threads }: Profile, { thread }: Measure) {
  const firstWith = new Map<string, number>();
  const groupOf = Int32Array.from(threads, ({ boxes }, id) => {
    const group = firstWith.get(boxes.join()) ?? id;
    firstWith.set(boxes.join(), group);
    return group;
  });
  const first = new Int32Array(threads.length).fill(NONE);
  const next = new Int32Array(thread.length);
  for (let sample = thread.length - 1; sample >= 0; sample--) {
    const group = groupOf[thread[sample]];
    next[sample] = first[group];
    first[group] = sample;
  }
  return { first, next };
}

function walkStacks(profile: Profile, measure: Measure) {
  const { stacks, frames } = profile;
  const { first, next } = chainSamples(profile, measure);
  const ofSample = new Int32Array(next.length);
  const ofStack = new Int32Array(stacks.parent.length);
  const unseen = new Int32Array(stacks.parent.length);
  let parent = Int32Array.of(NONE);
  let func = Int32Array.of(profile.all);
  let frame = Int32Array.of(NONE);
  let size = 1;
  const addBox = (below: number, box: number) => {
    [parent[size], func[size], frame[size]] = [below, box, NONE];
    return size++;
  };
  // Input with one process, or without threads, has the root for it, and so no row of them.
  const ofProcess = new Map([[profile.all, ROOT]]);
  for (let group = 0; group < first.length; group++) {
    if (first[group] === NONE) continue;
    const room = size + 1 + ofStack.length;
    [parent, func, frame] = [parent, func, frame].map((column) => enlarged(column, room));
    const [process, threads] = profile.threads[group].boxes;
    const below = ofProcess.get(process) ?? addBox(ROOT, process);
    ofProcess.set(process, below);
    // Entries of ofStack below this are left over from other threads.
    const firstNew = size;
    ofStack[0] = threads === profile.all ? below : addBox(below, threads);
    for (let sample = first[group]; sample !== NONE; sample = next[sample]) {
      let count = 0;
      let stack = measure.stack[sample];
      for (; stack !== 0 && ofStack[stack] < firstNew; stack = stacks.parent[stack]) {
        unseen[count++] = stack;
      }
      let path = ofStack[stack];
      while (count > 0) {
        stack = unseen[--count];
        parent[size] = path;
        frame[size] = stacks.frame[stack];
        func[size] = frames.function[frame[size]];
        path = ofStack[stack] = size++;
      }
      ofSample[sample] = path;
    }
  }
  return { size, parent, func, frame, ofSample };
}

function markOutermost(paths: Paths): void {
  const { parent, func, firstChild, nextSibling, outermost, firstCall, nextCall } = paths;
  const open = new Int32Array(firstCall.length);
  for (let path = ROOT; path !== NONE; ) {
    if (open[func[path]]++ === 0) {
      outermost[path] = 1;
      nextCall[path] = firstCall[func[path]];
      firstCall[func[path]] = path;
    }
    let next = firstChild[path];
    for (; next === NONE && path !== NONE; path = parent[path]) {
      open[func[path]]--;
      next = nextSibling[path];
    }
    path = next;
  }
}

export function findPaths(profile: Profile, measure: Measure): Paths {
  const walked = walkStacks(profile, measure);
  const { size, parent } = walked;
  const firstChild = new Int32Array(size).fill(NONE);
  const nextSibling = new Int32Array(size).fill(NONE);
  for (let path = size - 1; path > ROOT; path--) {
    nextSibling[path] = firstChild[parent[path]];
    firstChild[parent[path]] = path;
  }
  const paths = {
    ...walked,
    firstChild,
    nextSibling,
    outermost: new Uint8Array(size),
    firstCall: new Int32Array(profile.functions.length).fill(NONE),
    nextCall: new Int32Array(size),
  };
  markOutermost(paths);
  return paths;
}
