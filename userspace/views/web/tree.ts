import type { Columns } from "./payload";

/** FrameKind's numbers, then those of the frames that a report adds. */
export const Kind = {
  native: 0,
  kernel: 1,
  interpreted: 2,
  c1: 3,
  c2: 4,
  inlined: 5,
  jvm: 6,
  label: 7,
  python: 8,
  group: 9,
  cut: 10,
  folded: 11,
} as const;

export function isJava(kind: number): boolean {
  return kind >= Kind.interpreted && kind <= Kind.inlined;
}

/** Of a language that has a runtime here. */
export function isManaged(kind: number): boolean {
  return isJava(kind) || kind === Kind.python;
}

export function isCode(kind: number): boolean {
  return kind < Kind.group && kind !== Kind.label;
}

export interface Weights {
  tree: Tree;
  self: Float64Array; // By node.
  total: Float64Array;
}

export interface Frame {
  file: string;
  module: string;
  line: number;
}

/** Columns by frame, which is one function at one line in one tier. */
type Frames = Record<"fn" | "kind" | "line" | "file" | "module" | "hides", Uint32Array>;

interface Shape {
  frames: Frames;
  returns: Uint32Array; // How many nodes end before each one.
  frame: Uint32Array;
}

function readShape(columns: Columns): Shape {
  const [fn, kind, line, file, module, hides, returns, frame] = Array.from({ length: 8 }, () =>
    columns.ids(),
  );
  return { frames: { fn, kind, line, file, module, hides }, returns, frame };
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
  readonly frames: Frames;

  constructor(
    readonly names: string[],
    private readonly places: string[],
    source: Columns | Shape,
  ) {
    const { frames, returns, frame } = "frames" in source ? source : readShape(source);
    const { fn: frameFunction, kind: frameKind } = frames;
    this.frames = frames;
    this.frame = frame;
    this.size = returns.length;
    this.parent = new Uint32Array(this.size);
    this.end = new Uint32Array(this.size).fill(this.size);
    this.fn = new Uint32Array(this.size);
    this.kind = new Uint8Array(this.size);
    this.outermost = new Uint8Array(this.size);
    this.functionKind = new Uint8Array(names.length);
    frameFunction.forEach((fn, each) => (this.functionKind[fn] = frameKind[each]));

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

  /** Other stacks of the same frames. */
  withNodes(returns: Uint32Array, frame: Uint32Array): Tree {
    return new Tree(this.names, this.places, { frames: this.frames, returns, frame });
  }

  /** The functions from below the root to the node. */
  pathTo(node: number): number[] {
    const path = [];
    for (; node > 0; node = this.parent[node]) path.push(this.fn[node]);
    return path.reverse();
  }

  describe(frame: number): Frame {
    return {
      file: this.places[this.frames.file[frame]],
      module: this.places[this.frames.module[frame]],
      line: this.frames.line[frame],
    };
  }

  /** Whether the node's samples may be in a method that is inlined into its own. */
  mayHideInlined(node: number): boolean {
    return this.frames.hides[this.frame[node]] === 1;
  }

  /** The function of that name, or -1. A process of the same name doesn't count. */
  find(name: string): number {
    return this.names.findIndex((other, fn) => other === name && this.isFunction(fn));
  }

  isFunction(fn: number): boolean {
    return this.functionKind[fn] < Kind.group;
  }

  weigh(self: Float64Array): Weights {
    const total = self.slice();
    for (let node = this.size - 1; node > 0; node--) total[this.parent[node]] += total[node];
    return { tree: this, self, total };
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
