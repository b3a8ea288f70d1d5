import type { Columns } from "./payload";

/** FrameKind's numbers, then two for the frames that a report adds at the root. */
export const Kind = {
  native: 0,
  kernel: 1,
  interpreted: 2,
  c1: 3,
  c2: 4,
  inlined: 5,
  jvm: 6,
  label: 7,
  group: 8,
  cut: 9,
} as const;

export interface Weights {
  self: Float64Array; // By node.
  total: Float64Array;
}

export interface Frame {
  file: string;
  module: string;
  line: number;
}

/** Every stack, as a prefix tree in preorder: a node's subtree is the range [node, end[node]). */
export class Tree {
  readonly size: number;
  readonly parent: Uint32Array;
  readonly end: Uint32Array;
  readonly fn: Uint32Array;
  readonly kind: Uint8Array;
  readonly frame: Uint32Array;
  /** 1 where no ancestor is the same function, so that recursion counts once. */
  readonly outermost: Uint8Array;
  /** A kind in which each function was seen. */
  readonly functionKind: Uint8Array;
  private readonly frameLine: Uint32Array;
  private readonly frameFile: Uint32Array;
  private readonly frameModule: Uint32Array;
  private readonly frameHides: Uint32Array;

  constructor(
    readonly names: string[],
    private readonly places: string[],
    columns: Columns,
  ) {
    const frameFunction = columns.ids();
    const frameKind = columns.ids();
    this.frameLine = columns.ids();
    this.frameFile = columns.ids();
    this.frameModule = columns.ids();
    this.frameHides = columns.ids();
    const returns = columns.ids(); // How many nodes end before each one.
    this.frame = columns.ids();

    this.size = returns.length;
    this.parent = new Uint32Array(this.size);
    this.end = new Uint32Array(this.size).fill(this.size);
    this.fn = new Uint32Array(this.size);
    this.kind = new Uint8Array(this.size);
    this.outermost = new Uint8Array(this.size);
    this.functionKind = new Uint8Array(names.length);
    frameFunction.forEach((fn, frame) => (this.functionKind[fn] = frameKind[frame]));

    const open = new Uint32Array(names.length);
    for (let node = 0; node < this.size; node++) {
      let parent = Math.max(node - 1, 0);
      for (let i = 0; i < returns[node]; i++) {
        this.end[parent] = node;
        open[this.fn[parent]]--;
        parent = this.parent[parent];
      }
      this.parent[node] = parent;
      this.fn[node] = frameFunction[this.frame[node]];
      this.kind[node] = frameKind[this.frame[node]];
      this.outermost[node] = open[this.fn[node]]++ === 0 ? 1 : 0;
    }
  }

  describe(frame: number): Frame {
    return {
      file: this.places[this.frameFile[frame]],
      module: this.places[this.frameModule[frame]],
      line: this.frameLine[frame],
    };
  }

  /** Whether the node's samples may be in a method that is inlined into its own. */
  mayHideInlined(node: number): boolean {
    return this.frameHides[this.frame[node]] === 1;
  }

  /** The function of that name, or -1. A process of the same name doesn't count. */
  find(name: string): number {
    return this.names.findIndex((other, fn) => other === name && this.isFunction(fn));
  }

  isFunction(fn: number): boolean {
    return this.functionKind[fn] !== Kind.group && this.functionKind[fn] !== Kind.cut;
  }

  weigh(self: Float64Array): Weights {
    const total = self.slice();
    for (let node = this.size - 1; node > 0; node--) total[this.parent[node]] += total[node];
    return { self, total };
  }

  /** The weight of the stacks that hold at least one marked function. */
  weightThrough(marked: Uint8Array, { total }: Weights): number {
    let sum = 0;
    for (let node = 1; node < this.size;) {
      if (marked[this.fn[node]]) sum += total[node];
      node = marked[this.fn[node]] ? this.end[node] : node + 1;
    }
    return sum;
  }
}
