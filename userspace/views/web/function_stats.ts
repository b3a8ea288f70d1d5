import { addTo } from "./recording";
import { Kind, type Tree, type Weights } from "./tree";

const KIND_COUNT = Object.keys(Kind).length;

/** By function. */
export interface FunctionTotals {
  self: Float64Array;
  total: Float64Array;
  kind: Uint8Array; // The one with the largest total, and of equals the first.
}

export function functionTotals(tree: Tree, weights: Weights): FunctionTotals {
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

/** Sums subtrees given in preorder. A stack counts once per key, however it recurses. */
class OncePerStack<K> {
  readonly sums = new Map<K, number>();
  private readonly countedUntil = new Map<K, number>();

  constructor(
    private readonly tree: Tree,
    private readonly weights: Weights,
  ) {}

  add(key: K, node: number): void {
    if (node < (this.countedUntil.get(key) ?? 0)) return;
    this.countedUntil.set(key, this.tree.end[node]);
    addTo(this.sums, key, this.weights.total[node]);
  }
}

export interface FunctionDetails {
  module: string;
  maybeInlined: number;
  callers: Map<number, number>;
  callees: Map<number, number>;
  lines: Map<string, number>;
  selfByLine: Map<string, number>;
  kinds: Map<number, number>;
  selfByKind: Map<number, number>;
}

export function functionDetails(tree: Tree, weights: Weights, fn: number): FunctionDetails {
  const [callers, callees, kinds] = [0, 1, 2].map(() => new OncePerStack<number>(tree, weights));
  const lines = new OncePerStack<string>(tree, weights);
  const selfByLine = new Map<string, number>();
  const selfByKind = new Map<number, number>();
  let module = "";
  let maybeInlined = 0;
  // A callee's node can lie within that of another, so they are added in order.
  const calleeNodes = [];
  for (let node = tree.fn.indexOf(fn, 1); node > 0; node = tree.fn.indexOf(fn, node + 1)) {
    if (weights.total[node] === 0) continue;
    for (let child = node + 1; child < tree.end[node]; child = tree.end[child]) {
      if (weights.total[child] !== 0) calleeNodes.push(child);
    }
    const caller = tree.fn[tree.parent[node]];
    if (tree.isFunction(caller)) callers.add(caller, node);
    kinds.add(tree.kind[node], node);
    addTo(selfByKind, tree.kind[node], weights.self[node]);
    if (tree.mayHideInlined(node)) maybeInlined += weights.self[node];
    const frame = tree.describe(tree.frame[node]);
    module ||= frame.module;
    if (!frame.line) continue;
    const line = `${frame.file.split("/").pop() ?? ""}:${String(frame.line)}`.replace(
      /^:/,
      "line ",
    );
    lines.add(line, node);
    addTo(selfByLine, line, weights.self[node]);
  }
  for (const node of Uint32Array.from(calleeNodes).sort()) callees.add(tree.fn[node], node);
  return {
    module,
    maybeInlined,
    callers: callers.sums,
    callees: callees.sums,
    lines: lines.sums,
    selfByLine,
    kinds: kinds.sums,
    selfByKind,
  };
}
