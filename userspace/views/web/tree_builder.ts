import type { Tree, Weights } from "./tree";

/** A tree that was made from another. */
export interface Derived {
  tree: Tree;
  nodeOf: Int32Array; // By node of the other: where its stack ends now, or -1 if it is dropped.
}

export function weightsIn({ tree, nodeOf }: Derived, weights: Weights): Weights {
  const self = new Float64Array(tree.size);
  for (let node = 0; node < nodeOf.length; node++) self[nodeOf[node]] += weights.self[node];
  return tree.weigh(self);
}

/** Equal stacks are not merged: every view does that as it walks. */
export class TreeBuilder {
  readonly parent = [0];
  readonly frame = [0];

  add(parent: number, frame: number): number {
    this.parent.push(parent);
    return this.frame.push(frame) - 1;
  }

  /** Puts the nodes in preorder, and renumbers `nodeOf` to match. */
  finish(origin: Tree, nodeOf: Int32Array): Derived {
    const { parent } = this;
    const size = parent.length;
    const extent = new Uint32Array(size).fill(1);
    for (let node = size - 1; node > 0; node--) extent[parent[node]] += extent[node];
    const [position, returns, frame] = [0, 1, 2].map(() => new Uint32Array(size));
    const nextFree = new Uint32Array(size).fill(1);
    for (let node = 1; node < size; node++) {
      const at = (position[node] = nextFree[parent[node]]);
      const end = (nextFree[parent[node]] = at + extent[node]);
      nextFree[node] = at + 1;
      frame[at] = this.frame[node];
      if (end < size) returns[end]++;
    }
    return {
      tree: origin.withNodes(returns, frame),
      nodeOf: nodeOf.map((node) => (node < 0 ? node : position[node])),
    };
  }
}
