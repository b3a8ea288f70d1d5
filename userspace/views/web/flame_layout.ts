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

export function newBox(
  fn: number,
  parent: Box | undefined,
  left: number,
  width: number,
  value: number,
): Box {
  const depth = parent ? parent.depth + 1 : 0;
  return {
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
}

export interface Layout {
  rows: Box[][]; // By depth, left to right.
  zoomed: Box;
}

export interface FlameQuery {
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

function startWalk({ weights, other: otherWeights, callers, focus }: FlameQuery): Walk {
  const { tree } = weights;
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

export interface Group {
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
        const box = newBox(fn, parent, left, width, value);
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

/** Opens the boxes of a graph one at a time. */
export class Explorer {
  readonly root: Group;
  private readonly walk: Walk;
  private readonly splitter: Splitter;

  constructor(query: FlameQuery) {
    const walk = (this.walk = startWalk(query));
    this.splitter = new Splitter(query.weights.tree, walk);
    const rootValue = (weights?: Weights): number => {
      if (!weights) return 0;
      if (query.focus < 0) return weights.total[0];
      return walk.first.reduce((sum, node) => sum + weights.total[node], 0);
    };
    const box = newBox(query.weights.tree.fn[0], undefined, 0, 1, rootValue(query.weights));
    box.other = rootValue(query.other);
    box.kind = Kind.group;
    this.root = { box, cursors: walk.first };
  }

  /** Those that are at least `narrowest` wide. It moves the cursors, so it works once a group. */
  open(group: Group, narrowest = 0): Group[] {
    const cursors = group === this.root ? group.cursors : this.walk.step(group.cursors);
    return this.splitter.split(group.box, cursors, narrowest);
  }

  /** The groups from the root along `path`, as far as it exists. */
  follow(path: number[]): Group[] {
    const groups = [this.root];
    for (const fn of path) {
      const child = this.open(groups[groups.length - 1]).find(({ box }) => box.fn === fn);
      if (!child) break;
      groups.push(child);
      Object.assign(child.box, { left: 0, width: 1 });
    }
    return groups;
  }
}

/** Follows `path` as far as it exists, and lays out what is wide enough to see from there. */
export function layOut(query: FlameQuery, path: number[], narrowest: number): Layout {
  const explorer = new Explorer(query);
  const groups = explorer.follow(path);
  if (groups.length <= path.length)
    return layOut(query, path.slice(0, groups.length - 1), narrowest);
  const rows = groups.map(({ box }) => [box]);
  // Depth first, since a subtree's nodes are next to each other in memory.
  const pending = explorer.open(groups[path.length], narrowest).reverse();
  for (let group = pending.pop(); group; group = pending.pop()) {
    (rows[group.box.depth] ??= []).push(group.box);
    pending.push(...explorer.open(group, narrowest).reverse());
  }
  return { rows, zoomed: groups[path.length].box };
}

export function pathTo(box: Box): number[] {
  const path = [];
  for (let step = box; step.parent; step = step.parent) path.push(step.fn);
  return path.reverse();
}

/** Where an arrow key leads. Undefined for any other key. */
export function boxAfterKey(
  { rows }: Layout,
  box: Box,
  key: string,
  rootOnTop: boolean,
): Box | undefined {
  if (key === (rootOnTop ? "ArrowDown" : "ArrowUp")) {
    const children = rows.at(box.depth + 1)?.filter((child) => child.parent === box) ?? [];
    return children.sort((a, b) => b.value - a.value).at(0) ?? box;
  }
  if (key === "ArrowUp" || key === "ArrowDown") return box.parent ?? box;
  if (key !== "ArrowLeft" && key !== "ArrowRight") return undefined;
  const row = rows[box.depth];
  return row[row.indexOf(box) + (key === "ArrowLeft" ? -1 : 1)] ?? box;
}
