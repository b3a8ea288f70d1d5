// What the flame graph and the call tree share: which stacks, which way, and the zoom.

import { button, type Child, chip, choice, fill, h } from "./dom";
import { Explorer, type FlameQuery, type Group, pathTo } from "./flame_layout";
import { shortName } from "./names";
import type { Search } from "./search";
import { Memo, type Store } from "./state";
import type { Weights } from "./tree";

const SMALLEST_MATCH = 1e-4; // Of all that matches.

export interface GraphSource {
  weights(): [Weights, Weights?];
  /** If `weights` are of folded stacks, these are of whole ones. */
  unfolded?(): Weights;
}

/** The state has a path for each way, callees first: "a.b~c". Functions are in base 36. */
export function zoomText(callees: number[], callers: number[] = []): string {
  const texts = [callees, callers].map((path) => path.map((fn) => fn.toString(36)).join("."));
  return texts.join("~").replace(/~$/, "");
}

export function parseZoom(zoom: string): [callees: number[], callers: number[]] {
  const [callees, callers = ""] = zoom.split("~");
  const parse = (text: string): number[] =>
    text ? text.split(".").map((fn) => parseInt(fn, 36)) : [];
  return [parse(callees), parse(callers)];
}

function keepingOnly(query: FlameQuery, kept: Uint8Array): FlameQuery {
  const keep = ({ tree, self }: Weights): Weights =>
    tree.weigh(self.map((weight, node) => weight * kept[node]));
  return { ...query, weights: keep(query.weights), other: query.other && keep(query.other) };
}

/** Only the stacks that the other way's zoom shows. */
function withinZoom(query: FlameQuery, path: number[]): FlameQuery {
  if (path.length === 0) return query;
  const { tree } = query.weights;
  const zoomed = new Explorer({ ...query, callers: !query.callers }).follow(path).at(path.length);
  const areLeaves = !query.callers && query.focus < 0;
  const kept = new Uint8Array(tree.size);
  for (const node of zoomed?.cursors ?? [])
    kept.fill(1, node, areLeaves ? node + 1 : tree.end[node]);
  return keepingOnly(query, kept);
}

/** The paths to the outermost matching boxes, the widest first. */
function placesOf(query: FlameQuery, isMatch: (fn: number) => boolean): number[][] {
  const { tree } = query.weights;
  const kept = new Uint8Array(tree.size);
  for (let node = 1; node < tree.size; node++)
    kept[node] = kept[tree.parent[node]] | Number(isMatch(tree.fn[node]));
  const explorer = new Explorer(keepingOnly(query, kept));
  const found: Group[] = [];
  const pending = [explorer.root];
  for (let group = pending.pop(); group; group = pending.pop()) {
    for (const child of explorer.open(group, SMALLEST_MATCH))
      (isMatch(child.box.fn) ? found : pending).push(child);
  }
  return found.sort((a, b) => b.box.value - a.box.value).map(({ box }) => pathTo(box));
}

export class Graph {
  private readonly queries = new Memo<FlameQuery>();
  private readonly places = new Memo<number[][]>();
  private readonly actions = h("div", "actions");
  readonly tools: HTMLElement[];

  constructor(
    private readonly store: Store,
    private readonly source: GraphSource,
    private readonly search: Search,
  ) {
    const by = choice(store, "by", [
      ["callees", "Callees", "Start from the callers, and see what they call (c)"],
      ["callers", "Callers", "Start from where the time goes, and see who calls it (c)"],
    ]);
    this.tools = [by, this.actions];
  }

  /** The zoom of the way that is shown. */
  get path(): number[] {
    return parseZoom(this.store.state.zoom)[this.way];
  }

  query(): FlameQuery {
    const { by, focus } = this.store.state;
    const [weights, other] = this.source.weights();
    return this.queries.get([weights, by, focus, this.otherPath.join()], () => {
      const start = focus ? weights.tree.find(focus) : -1;
      return withinZoom(
        { weights, other, callers: by === "callers", focus: start },
        this.otherPath,
      );
    });
  }

  zoomTo(path: number[], step: "push" | "replace" = "push", way = this.way): void {
    const paths = parseZoom(this.store.state.zoom);
    paths[way] = path;
    this.store.set({ zoom: zoomText(...paths) }, step);
  }

  /** The zoom stays on its function, at the widest place that this then has. */
  setUnfolded(unfold: boolean): void {
    const fn = this.path.at(-1);
    this.store.set({ unfold: unfold ? "1" : "", zoom: "" });
    if (fn !== undefined)
      this.zoomTo(placesOf(this.query(), (each) => each === fn).at(0) ?? [], "replace");
  }

  nextMatch(step: number): void {
    if (this.hidesMatches()) this.store.set({ unfold: "1", zoom: "" });
    const places = this.matchPlaces();
    const at = this.matchIndex();
    const next = places.at(at < 0 ? Math.min(step, 0) : (at + step) % places.length);
    if (next) this.zoomTo(next);
  }

  /** `isLost` if the zoom's path leads nowhere. */
  renderTools(isLost: boolean, ...more: Child[]): void {
    const { store, otherPath } = this;
    const { focus } = store.state;
    const { names } = this.source.weights()[0].tree;
    const within = shortName(names[otherPath[otherPath.length - 1]] ?? "a frame that is not here");
    const at =
      this.path.length > 0 && this.search.matches()?.[this.path[this.path.length - 1]]
        ? this.matchIndex()
        : -1;
    fill(
      this.actions,
      focus !== "" && chip(`From ${focus}`, () => store.set({ focus: "", zoom: "" })),
      otherPath.length > 0 &&
        chip(
          `${this.way ? "Under" : "Ending in"} ${this.way ? within : shortName(names[otherPath[0]] ?? within)}`,
          () => this.zoomTo([], "push", 1 - this.way),
        ),
      this.path.length > 0 && button("Reset zoom", () => this.zoomTo([])),
      ...more,
      isLost &&
        h("span", { className: "note", role: "alert" }, "The zoomed frame has no samples here"),
      at >= 0 &&
        h("output", "place", `Match ${String(at + 1)} of ${String(this.matchPlaces().length)}`),
      this.hidesMatches() && button("Unfold to see all matches", () => this.setUnfolded(true)),
    );
  }

  private get way(): number {
    return Number(this.store.state.by === "callers");
  }

  private get otherPath(): number[] {
    return parseZoom(this.store.state.zoom)[1 - this.way];
  }

  private matchPlaces(): number[][] {
    const [query, matches] = [this.query(), this.search.matches()];
    return this.places.get([query, matches], () => placesOf(query, (fn) => matches?.[fn] === 1));
  }

  private matchIndex(): number {
    const here = this.path.join();
    return this.matchPlaces().findIndex((path) => path.join() === here);
  }

  private hidesMatches(): boolean {
    const matches = this.search.matches();
    const [[shown], whole] = [this.source.weights(), this.source.unfolded?.()];
    if (!matches || !whole || whole === shown) return false;
    const matched = (weights: Weights): number => weights.tree.weightThrough(matches, weights);
    return matched(shown) < matched(whole) * (1 - 1e-9);
  }
}

/** The switch that folds library frames. */
export function foldSwitch(store: Store, graph: Graph, isOffered: () => boolean): HTMLElement {
  const box = h("input", { type: "checkbox", onchange: () => graph.setUnfolded(!box.checked) });
  const title = "One frame stands for each run of library frames that leads to your code";
  const element = h("label", { className: "toggle", title }, box, "Fold libraries");
  const update = (): void => {
    box.checked = !store.state.unfold;
    element.hidden = !isOffered();
  };
  store.listen(update);
  update();
  return element;
}
