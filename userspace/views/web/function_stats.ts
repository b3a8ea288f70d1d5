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
  const kind = tree.functionKind.slice();
  for (let node = 1; node < tree.size; node++) {
    const weight = weights.total[node];
    if (weight === 0) continue;
    const fn = tree.fn[node];
    self[fn] += weights.self[node];
    if (tree.outermost[node]) total[fn] += weight;
    const sum = (byKind[fn * KIND_COUNT + tree.kind[node]] += weight);
    const most = byKind[fn * KIND_COUNT + kind[fn]];
    if (sum > most || (sum === most && tree.kind[node] < kind[fn])) kind[fn] = tree.kind[node];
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
  for (let node = 1; node < tree.size; node++) {
    if (weights.total[node] === 0) continue;
    const caller = tree.fn[tree.parent[node]];
    if (caller === fn) callees.add(tree.fn[node], node);
    if (tree.fn[node] !== fn) continue;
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
