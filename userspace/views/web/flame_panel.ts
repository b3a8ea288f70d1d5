import { button, type Child, chip, choice, fill, h, hideTooltip, type Panel } from "./dom";
import { showTooltip } from "./dom";
import { FlameCanvas } from "./flame_canvas";
import { type Box, type Layout, layOut, pathTo } from "./flame_layout";
import type { Search } from "./search";
import { Memo, type Store } from "./state";
import type { Tree, Weights } from "./tree";

/** What differs between a profile's flame graph and a comparison's. */
export interface FlameSource {
  tree: Tree;
  controls?: HTMLElement[];
  weights(): [Weights, Weights?];
  colors(layout: Layout): (box: Box) => string;
  legend(): Child[];
  summary(box: Box): string;
  explain(box: Box): Child[];
  showDetails?: (name: string) => void;
}

const NARROWEST_PIXELS = 0.7;

export class FlamePanel implements Panel {
  private readonly view = new FlameCanvas();
  private readonly actions = h("div", "actions");
  private readonly legend = h("div", "legend");
  private readonly status = h("div", { className: "status", role: "status" });
  private readonly memo = new Memo<Layout>();
  readonly element: HTMLElement;
  private layout?: Layout;
  private cursor?: Box;

  constructor(
    private readonly store: Store,
    private readonly source: FlameSource,
    private readonly search: Search,
  ) {
    const by = choice(
      store,
      "by",
      [
        ["callees", "Callees", "Start from the callers, and see what they call (c)"],
        ["callers", "Callers", "Start from where the time goes, and see who calls it (c)"],
      ],
      { zoom: "" },
    );
    const root = choice(store, "root", [
      ["top", "Icicle", "Root at the top (i)"],
      ["bottom", "Flame", "Root at the bottom (i)"],
    ]);
    const tools = h(
      "div",
      "tools",
      by,
      root,
      ...(source.controls ?? []),
      this.actions,
      this.legend,
    );
    this.element = h("div", "flame-panel", tools, this.view.element, this.status);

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
    const { by, focus, zoom, root } = this.store.state;
    const { tree } = this.source;
    const [weights, other] = this.source.weights();
    const { width } = this.view;
    const layout = this.memo.get([weights, by, focus, zoom, width], () => {
      const start = focus ? tree.find(focus) : -1;
      const query = { tree, weights, other, callers: by === "callers", focus: start };
      const path = zoom ? zoom.split(".").map((fn) => parseInt(fn, 36)) : [];
      return layOut(query, path, NARROWEST_PIXELS / width);
    });
    this.layout = layout;
    this.renderActions(layout.zoomed);
    fill(this.legend, ...this.source.legend());
    this.point(undefined);
    this.view.show({
      layout,
      rootOnTop: root === "top",
      name: (box) => this.name(box),
      color: this.source.colors(layout),
      matches: this.search.matches(),
    });
  }

  private renderActions(zoomed: Box): void {
    const { store, source } = this;
    const { focus } = store.state;
    const hasDetails = source.showDetails && source.tree.isFunction(zoomed.fn);
    fill(
      this.actions,
      focus !== "" && chip(`From ${focus}`, () => store.set({ focus: "", zoom: "" })),
      zoomed.depth > 0 && button("Reset zoom", () => store.set({ zoom: "" })),
      hasDetails && button("Details", () => source.showDetails?.(this.name(zoomed))),
    );
  }

  private name(box: Box): string {
    return this.source.tree.names[box.fn];
  }

  private point(box: Box | undefined, reveal = false): void {
    this.cursor = box;
    this.view.mark(box, reveal);
    const shown = box ?? this.layout?.zoomed;
    if (!shown?.value) fill(this.status, "No samples here. Widen the range or clear a filter.");
    else fill(this.status, h("b", "", this.name(shown)), h("span", "", this.source.summary(shown)));
  }

  private zoom(box: Box | undefined): void {
    if (box)
      this.store.set({
        zoom: pathTo(box)
          .map((fn) => fn.toString(36))
          .join("."),
      });
  }

  private press(key: string): boolean {
    if (!this.layout) return false;
    const { rows, zoomed } = this.layout;
    const box = this.cursor ?? zoomed;
    const row = rows[box.depth];
    const deeper = this.store.state.root === "top" ? "ArrowDown" : "ArrowUp";
    if (key === deeper) {
      const children = rows.at(box.depth + 1)?.filter((child) => child.parent === box) ?? [];
      this.point(children.sort((a, b) => b.value - a.value).at(0) ?? box, true);
    } else if (key === "ArrowUp" || key === "ArrowDown") {
      this.point(box.parent ?? box, true);
    } else if (key === "ArrowLeft" || key === "ArrowRight") {
      this.point(row[row.indexOf(box) + (key === "ArrowLeft" ? -1 : 1)] ?? box, true);
    } else if (key === "Enter") {
      this.zoom(box);
    } else if (key === "Backspace") {
      this.zoom(zoomed.parent);
    } else if (key === "d" && this.source.tree.isFunction(box.fn)) {
      this.source.showDetails?.(this.name(box));
    } else {
      return false;
    }
    return true;
  }
}
