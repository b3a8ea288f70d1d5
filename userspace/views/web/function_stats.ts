import { addTo } from "./sums";
import { Kind, type Weights } from "./tree";

const KIND_COUNT = Object.keys(Kind).length;

/** By function. */
export interface FunctionTotals {
  self: Float64Array;
  total: Float64Array;
  kind: Uint8Array; // The one with the largest total, and of equals the first.
}

export function functionTotals(weights: Weights): FunctionTotals {
  const { tree } = weights;
  const count = tree.names.length;
  const [self, total] = [new Float64Array(count), new Float64Array(count)];
  const byKind = new Float64Array(count * KIND_COUNT);
  const { size, fn: fnOf, kind: kindOf, outermost } = tree;
  const { self: nodeSelf, total: nodeTotal } = weights;
  for (let node = 1; node < size; node++) {
    const fn = fnOf[node];
    self[fn] += nodeSelf[node];
    total[fn] += outermost[node] * nodeTotal[node];
    byKind[kindOf[node] * count + fn] += nodeTotal[node];
  }
  const kind = tree.functionKind.slice();
  for (let fn = 0; fn < count; fn++) {
    for (let each = 0, most = 0; each < KIND_COUNT; each++) {
      if (byKind[each * count + fn] <= most) continue;
      most = byKind[each * count + fn];
      kind[fn] = each;
    }
  }
  return { self, total, kind };
}

/** Each of these adds up to the function's total, and the callees do with its self time. */
export interface FunctionDetails {
  module: string;
  maybeInlined: number;
  callers: Map<number, number>;
  callees: Map<number, number>;
  frames: Map<number, number>; // A frame is one line in one tier.
  selfByFrame: Map<number, number>;
}

/** Where it recurses, a stack counts for the caller of its outermost frame and for the rest of its innermost. */
export function functionDetails({ tree, self, total }: Weights, fn: number): FunctionDetails {
  const [callers, callees, frames, selfByFrame] = [0, 1, 2, 3].map(() => new Map<number, number>());
  let module = "";
  let maybeInlined = 0;
  // The frames of the function that the node is under, each with its child on the way there.
  const above: { node: number; child: number }[] = [];
  for (let node = tree.fn.indexOf(fn, 1); node > 0; node = tree.fn.indexOf(fn, node + 1)) {
    if (total[node] === 0) continue;
    while (above.length && tree.end[above[above.length - 1].node] <= node) above.pop();
    const outer = above.at(-1);
    if (outer) {
      while (tree.end[outer.child] <= node) outer.child = tree.end[outer.child];
      addTo(frames, tree.frame[outer.node], -total[node]);
      addTo(callees, tree.fn[outer.child], -total[node]);
    } else if (tree.isFunction(tree.fn[tree.parent[node]])) {
      addTo(callers, tree.fn[tree.parent[node]], total[node]);
    }
    above.push({ node, child: node + 1 });
    for (let child = node + 1; child < tree.end[node]; child = tree.end[child]) {
      addTo(callees, tree.fn[child], total[child]);
    }
    addTo(frames, tree.frame[node], total[node]);
    addTo(selfByFrame, tree.frame[node], self[node]);
    if (tree.mayHideInlined(node)) maybeInlined += self[node];
    module ||= tree.describe(tree.frame[node]).module;
  }
  for (const sums of [callees, frames]) {
    for (const [key, sum] of sums) if (sum <= total[0] * 1e-12) sums.delete(key);
  }
  return { module, maybeInlined, callers, callees, frames, selfByFrame };
}
