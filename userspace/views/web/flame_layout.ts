import { Kind, type Tree, type Weights } from "./tree";

export interface Box {
  fn: number;
  parent?: Box;
  depth: number;
  left: number; // From 0 to 1 across the view.
  width: number;
  childrenWidth: number; // With those too narrow to be laid out.
  value: number;
  other: number; // The same box in the other side of a comparison.
  kind: number; // The one with the most weight.
  kinds: number[]; // Weight by kind; sparse.
  maybeInlined: number; // The weight that may be in code inlined there.
}

export interface Layout {
  rows: Box[][]; // By depth, left to right.
  zoomed: Box;
}

export interface FlameQuery {
  tree: Tree;
  weights: Weights;
  other?: Weights;
  callers: boolean;
  focus: number; // A function, or -1.
}

/**
 * A way through the tree. A box stands for a set of cursors, each with a weight and at some node;
 * its children are where those cursors go next, grouped by function.
 */
interface Walk {
  first: number[];
  weight: Float64Array;
  other?: Float64Array;
  at?: Uint32Array; // A cursor's node, where that isn't the cursor itself.
  step(cursors: number[]): number[];
}

function nodesWhere(tree: Tree, test: (node: number) => boolean): number[] {
  const nodes = [];
  for (let node = 1; node < tree.size; node++) if (test(node)) nodes.push(node);
  return nodes;
}

function startWalk({ tree, weights, other: otherWeights, callers, focus }: FlameQuery): Walk {
  const fromLeaves = callers && focus < 0;
  const weight = fromLeaves ? weights.self : weights.total;
  const other = fromLeaves ? otherWeights?.self : otherWeights?.total;
  const used = (node: number): boolean => weight[node] > 0 || (other?.[node] ?? 0) > 0;
  const isFocus = (node: number): boolean =>
    tree.fn[node] === focus && tree.outermost[node] === 1 && used(node);

  if (callers) {
    const first = nodesWhere(tree, fromLeaves ? used : isFocus);
    const at = new Uint32Array(tree.size);
    for (const node of first) at[node] = node;
    const step = (cursors: number[]): number[] =>
      cursors.filter((cursor) => (at[cursor] = tree.parent[at[cursor]]) !== 0);
    return { first, weight, other, at, step };
  }
  const step = (nodes: number[]): number[] => {
    const children = [];
    for (const node of nodes) {
      for (let child = node + 1; child < tree.end[node]; child = tree.end[child]) {
        if (used(child)) children.push(child);
      }
    }
    return children;
  };
  return { first: focus < 0 ? step([0]) : nodesWhere(tree, isFocus), weight, other, step };
}

interface Group {
  box: Box;
  cursors: number[];
}

class Splitter {
  private readonly sums: Float64Array; // By function; all zero between calls.
  private readonly groups: (Group | undefined)[];

  constructor(
    private readonly tree: Tree,
    private readonly walk: Walk,
  ) {
    this.sums = new Float64Array(tree.names.length);
    this.groups = new Array<Group | undefined>(tree.names.length).fill(undefined);
  }

  /** The children of `parent` that are at least `narrowest` wide. */
  split(parent: Box, cursors: number[], narrowest: number): Group[] {
    const { tree, sums, groups } = this;
    const { weight, other, at } = this.walk;
    const seen: number[] = [];
    for (const cursor of cursors) {
      const fn = tree.fn[at ? at[cursor] : cursor];
      if (sums[fn] === 0 && weight[cursor] > 0) seen.push(fn);
      sums[fn] += weight[cursor];
    }
    const children: Group[] = [];
    let left = parent.left;
    for (const fn of seen.length > 1 ? Uint32Array.from(seen).sort() : seen) {
      const value = sums[fn];
      const width = (parent.width * value) / parent.value;
      if (width >= narrowest) {
        const depth = parent.depth + 1;
        const box = {
          fn,
          parent,
          depth,
          left,
          width,
          childrenWidth: 0,
          value,
          other: 0,
          kind: 0,
          kinds: [],
          maybeInlined: 0,
        };
        children.push((groups[fn] = { box, cursors: [] }));
      }
      left += width;
      sums[fn] = 0;
    }
    parent.childrenWidth = left - parent.left;
    for (const cursor of children.length ? cursors : []) {
      const node = at ? at[cursor] : cursor;
      const group = groups[tree.fn[node]];
      if (!group) continue;
      const { box } = group;
      const kind = tree.kind[node];
      group.cursors.push(cursor);
      if (other) box.other += other[cursor];
      if (tree.mayHideInlined(node)) box.maybeInlined += weight[cursor];
      box.kinds[kind] = (box.kinds[kind] || 0) + weight[cursor];
      if (box.kinds[kind] > (box.kinds[box.kind] || 0)) box.kind = kind;
    }
    for (const { box } of children) groups[box.fn] = undefined;
    return children;
  }
}

/** Follows `path` as far as it exists, and lays out what is wide enough to see from there. */
export function layOut(query: FlameQuery, path: number[], narrowest: number): Layout {
  const walk = startWalk(query);
  const splitter = new Splitter(query.tree, walk);
  const rootValue = (weights?: Weights): number => {
    if (!weights) return 0;
    if (query.focus < 0) return weights.total[0];
    return walk.first.reduce((sum, node) => sum + weights.total[node], 0);
  };
  let zoomed: Box = {
    fn: query.tree.fn[0],
    depth: 0,
    left: 0,
    width: 1,
    childrenWidth: 0,
    value: rootValue(query.weights),
    other: rootValue(query.other),
    kind: Kind.group,
    kinds: [],
    maybeInlined: 0,
  };
  const rows = [[zoomed]];
  let cursors = walk.first;
  for (const fn of path) {
    const child = splitter.split(zoomed, cursors, 0).find(({ box }) => box.fn === fn);
    if (!child) break;
    zoomed = Object.assign(child.box, { left: 0, width: 1 });
    rows.push([zoomed]);
    cursors = walk.step(child.cursors);
  }
  // Depth first, since a subtree's nodes are next to each other in memory.
  const pending = splitter.split(zoomed, cursors, narrowest).reverse();
  for (let group = pending.pop(); group; group = pending.pop()) {
    (rows[group.box.depth] ??= []).push(group.box);
    pending.push(...splitter.split(group.box, walk.step(group.cursors), narrowest).reverse());
  }
  return { rows, zoomed };
}

export function pathTo(box: Box): number[] {
  const path = [];
  for (let step = box; step.parent; step = step.parent) path.push(step.fn);
  return path.reverse();
}
