import { button, type Child, choice, fill, frameName, h, hideTooltip, type Panel } from "./dom";
import { showTooltip } from "./dom";
import { FlameCanvas } from "./flame_canvas";
import { type Box, boxAfterKey, type Layout, layOut, pathTo } from "./flame_layout";
import { Graph, type GraphSource } from "./graph";
import type { Search } from "./search";
import { Memo, type Store } from "./state";
import type { Tree } from "./tree";

/** What differs between a profile's flame graph and a comparison's. */
export interface FlameSource extends GraphSource {
  tree: Tree; // For its names.
  own?: Uint8Array; // By function: 1 for the user's own.
  controls?: HTMLElement[];
  colors(layout: Layout): (box: Box) => string;
  legend(): Child[];
  summary(box: Box): string;
  explain(box: Box): Child[];
  showDetails?: (name: string) => void;
}

const NARROWEST_PIXELS = 0.7;

export class FlamePanel implements Panel {
  private readonly view = new FlameCanvas(
    "Flame graph. Arrow keys move, Enter zooms in, Backspace zooms out.",
  );
  private readonly legend = h("div", "legend");
  private readonly status = h("div", { className: "status", role: "status" });
  private readonly memo = new Memo<Layout>();
  readonly graph: Graph;
  readonly tools: HTMLElement;
  readonly element: HTMLElement;
  private layout?: Layout;
  private cursor?: Box;

  constructor(
    private readonly store: Store,
    private readonly source: FlameSource,
    private readonly search: Search,
  ) {
    this.graph = new Graph(store, source, search);
    const [by, actions] = this.graph.tools;
    const root = choice(store, "root", [
      ["top", "Icicle", "Root at the top (i)"],
      ["bottom", "Flame", "Root at the bottom (i)"],
    ]);
    this.tools = h("div", "tools", by, root, ...(source.controls ?? []), actions);
    const footer = h("footer", "", this.status, this.legend);
    this.element = h("div", "flame-panel", this.tools, this.view.element, footer);

    const { canvas } = this.view;
    canvas.onmousemove = (event) => {
      const box = this.view.boxAt(event);
      this.point(box);
      canvas.style.cursor = box ? "pointer" : "";
      if (box) showTooltip(event, h("b", "", this.name(box)), ...source.explain(box));
      else hideTooltip();
    };
    canvas.onmouseleave = () => {
      hideTooltip();
      this.point(undefined);
    };
    canvas.onclick = (event) => {
      hideTooltip();
      this.zoom(this.view.boxAt(event));
    };
    canvas.onkeydown = (event) => {
      if (!event.altKey && !event.ctrlKey && !event.metaKey && this.press(event.key)) {
        event.preventDefault();
      }
    };
  }

  render(): void {
    const { source, graph } = this;
    const { zoom, root } = this.store.state;
    const query = graph.query();
    const { width } = this.view;
    const last = this.layout;
    const layout = this.memo.get([query, zoom, width], () =>
      layOut(query, graph.path, NARROWEST_PIXELS / width),
    );
    const { zoomed } = (this.layout = layout);
    const hasDetails = source.showDetails && source.tree.isFunction(zoomed.fn);
    graph.renderTools(
      zoomed.depth < graph.path.length,
      hasDetails && button("Details", () => source.showDetails?.(this.name(zoomed))),
    );
    fill(this.legend, ...source.legend());
    this.view.show({
      layout,
      rootOnTop: root === "top",
      name: (box) => this.name(box),
      color: source.colors(layout),
      own: source.own,
      matches: this.search.matches(),
    });
    // The keyboard's place outlives a redraw, but not a zoom.
    const same = (a: Box, b: Box): boolean =>
      a.fn === b.fn && pathTo(a).join() === pathTo(b).join();
    const cursor = last && same(last.zoomed, zoomed) ? this.cursor : undefined;
    this.point(cursor && layout.rows.at(cursor.depth)?.find((box) => same(box, cursor)));
  }

  nextMatch(step: number): void {
    this.graph.nextMatch(step);
  }

  private name(box: Box): string {
    return this.source.tree.names[box.fn];
  }

  private point(box: Box | undefined, reveal = false): void {
    this.cursor = box;
    this.view.mark(box, reveal);
    const shown = box ?? this.layout?.zoomed;
    if (!shown?.value) fill(this.status, "No samples here. Widen the range or clear a filter.");
    else
      fill(
        this.status,
        frameName(this.name(shown)),
        h("span", "muted", this.source.summary(shown)),
      );
  }

  private zoom(box: Box | undefined): void {
    if (box) this.graph.zoomTo(pathTo(box));
  }

  private press(key: string): boolean {
    if (!this.layout) return false;
    const { zoomed } = this.layout;
    const box = this.cursor ?? zoomed;
    const next = boxAfterKey(this.layout, box, key, this.store.state.root === "top");
    if (next) this.point(next, true);
    else if (key === "Enter") this.zoom(box);
    else if (key === "Backspace") this.zoom(zoomed.parent);
    else if (key === "d" && this.source.tree.isFunction(box.fn))
      this.source.showDetails?.(this.name(box));
    else return false;
    return true;
  }
}
