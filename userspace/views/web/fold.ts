// A server's own code lies under fifty frames of its framework, and so below the first screen.

import type { ReportHeader } from "./payload";
import { isCode, isManaged, Kind, type Tree } from "./tree";
import { type Derived, TreeBuilder } from "./tree_builder";

const SHORTEST_RUN = 3;

/**
 * Makes one frame of each run of others' frames that leads to the user's own, and of the native
 * frames that start a runtime's thread. What the user's code calls stays, and so does all below the
 * last of it, which is where the time goes. Undefined if there is no such run.
 */
export function fold(
  tree: Tree,
  own: Uint8Array,
  standIns: ReportHeader["standIns"],
): Derived | undefined {
  if (tree.names.every((_, fn) => own[fn] || !isCode(tree.functionKind[fn]))) return undefined;
  const builder = new TreeBuilder();
  const nodeOf = new Int32Array(tree.size);
  // Of the run of others' frames that ends at each node.
  const [length, first] = [new Uint32Array(tree.size), new Uint32Array(tree.size)];
  const hasManaged = new Uint8Array(tree.size);
  const folds = new Map<number, number>();
  const foldUnder = (parent: number, frame: number): number => {
    const key = 2 * parent + Number(frame === standIns.native);
    const node = folds.get(key) ?? builder.add(parent, frame);
    folds.set(key, node);
    return node;
  };
  for (let node = 1; node < tree.size; node++) {
    const [parent, kind] = [tree.parent[node], tree.kind[node]];
    const isOwn = own[tree.fn[node]] === 1;
    let under = nodeOf[parent];
    if (length[parent] >= SHORTEST_RUN) {
      const caller = tree.parent[first[parent]];
      const isCalledByOwn = own[tree.fn[caller]] === 1;
      const goesOn = kind === Kind.label && tree.end[node] > node + 1; // To another thread.
      if (isOwn || (goesOn && isCalledByOwn)) {
        under = foldUnder(nodeOf[isCalledByOwn ? first[parent] : caller], standIns.library);
      } else if (isManaged(kind) && !hasManaged[parent] && !isCalledByOwn) {
        under = foldUnder(nodeOf[caller], standIns.native);
      }
    }
    nodeOf[node] = builder.add(under, tree.frame[node]);
    if (isOwn || !isCode(kind)) continue;
    length[node] = length[parent] + 1;
    first[node] = length[parent] ? first[parent] : node;
    hasManaged[node] = hasManaged[parent] | Number(isManaged(kind));
  }
  return folds.size ? builder.finish(tree, nodeOf) : undefined;
}
