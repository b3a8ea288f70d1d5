// --focus, --hide, --only and --collapse-recursion, as userspace/query/reshape.cpp has them.

import type { Code } from "./code";
import { compile } from "./pattern";
import type { State } from "./state";
import { isJava, Kind, type Tree } from "./tree";
import { type Derived, TreeBuilder } from "./tree_builder";

const LONGEST_RUN = 32;

/** By function. Undefined for no pattern, or a bad one. */
export function matching(code: Code, pattern: string): Uint8Array | undefined {
  const regex = pattern ? compile(pattern) : undefined;
  return regex && Uint8Array.from(code.bareNames, (name) => Number(regex.test(name)));
}

/** Gives what is left of a stack if its last frames repeat those before them. */
function repeatDropper(tree: Tree, code: Code, builder: TreeBuilder): (node: number) => number {
  const numbers = new Map(code.bareNames.map((name, fn) => [name, fn]));
  const nameOf = tree.frames.fn.map((fn) => numbers.get(code.bareNames[fn]) ?? fn);
  const { parent, frame } = builder;
  const [frames, names] = [0, 1].map(() => new Uint32Array(2 * LONGEST_RUN)); // From the leaf.
  return (leaf) => {
    let node = leaf;
    for (let depth = 0; depth < frames.length; depth++, node = parent[node]) {
      if (tree.frames.kind[frame[node]] >= Kind.group) break;
      names[depth] = nameOf[(frames[depth] = frame[node])];
      if (depth % 2 === 0) continue;
      let run = (depth + 1) / 2;
      let same = 0;
      while (same < run && names[same] === names[run + same]) same++;
      if (same < run) continue;
      for (node = parent[node]; run > 0;) node = builder.add(node, frames[--run]);
      return node;
    }
    return leaf;
  };
}

/** Undefined if the state asks for none of it. */
export function reshape(
  tree: Tree,
  code: Code,
  state: State,
  hiddenFrame: number,
): Derived | undefined {
  const [start, hide] = [matching(code, state.start), matching(code, state.hide)];
  const { only } = state;
  if (!start && !hide && !only && !state.collapse) return undefined;
  const builder = new TreeBuilder();
  const dropRepeat = state.collapse ? repeatDropper(tree, code, builder) : undefined;
  const left = new Int32Array(tree.size); // What stays of each stack so far.
  const nodeOf = new Int32Array(tree.size).fill(start ? -1 : 0);
  const hidden = new Map<number, number>();
  for (let node = 1; node < tree.size; node++) {
    const [parent, fn, kind] = [tree.parent[node], tree.fn[node], tree.kind[node]];
    left[node] = left[parent];
    if (kind >= Kind.group) {
      left[node] = builder.add(left[parent], tree.frame[node]);
      if (!start) nodeOf[node] = left[node];
      continue;
    }
    if (nodeOf[parent] < 0 && !start?.[fn]) continue;
    const isOfKind =
      kind === Kind.label ||
      (only === "java" ? isJava(kind) : only !== "mine" || code.own[fn] === 1);
    if (isOfKind && !hide?.[fn]) {
      const added = builder.add(left[parent], tree.frame[node]);
      left[node] = dropRepeat?.(added) ?? added;
    }
    const end = left[node];
    const isEmpty = tree.frames.kind[builder.frame[end]] >= Kind.group;
    if (isEmpty && !hidden.has(end)) hidden.set(end, builder.add(end, hiddenFrame));
    nodeOf[node] = hidden.get(end) ?? end;
  }
  return builder.finish(tree, nodeOf);
}
