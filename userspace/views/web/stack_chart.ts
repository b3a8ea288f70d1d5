import { button, fill, frameName, h, type Panel, prepare, showTooltip } from "./dom";
import { FlameCanvas } from "./flame_canvas";
import { type Box, boxAfterKey, type Layout, newBox } from "./flame_layout";
import type { FlameSource } from "./flame_panel";
import { plural, seconds } from "./format";
import { type Recording, threadLabel } from "./recording";
import type { Track } from "./samples";
import type { Search } from "./search";
import { Memo, type Range, rangeText, type Store } from "./state";
import { AXIS_HEIGHT, drawAxis, watchPointer } from "./time_axis";
import type { Tree } from "./tree";

/** By pixel: the node of the sample that covers most of it, or -1. */
function nodesByPixel(track: Track, [from, to]: Range, width: number, isTime: boolean): Int32Array {
  const { time, duration, weight, node } = track.rows;
  const nodes = new Int32Array(width).fill(-1);
  const covered = new Float64Array(width);
  const scale = width / (to - from);
  let reached = -Infinity;
  for (let i = track.start; i < track.end; i++) {
    // A tick stands for the time before it. Ticks jitter, and a small gap is no pause.
    const tick = isTime && !duration[i] ? weight[i] / 1e9 : 0;
    const start =
      tick && time[i] - reached < 1.5 * tick ? Math.min(reached, time[i]) : time[i] - tick;
    const end = time[i] + duration[i];
    reached = Math.max(reached, end);
    const [left, right] = [(start - from) * scale, (end - from) * scale];
    for (let x = Math.max(Math.floor(left), 0); x <= right && x < width; x++) {
      const part = Math.min(right, x + 1) - Math.max(left, x);
      if (nodes[x] >= 0 && part <= covered[x]) continue;
      covered[x] = part;
      nodes[x] = node[i];
    }
  }
  return nodes;
}

/** Joins neighbouring pixels as far down as their stacks agree. A box's value is in pixels. */
function chartLayout(tree: Tree, nodes: Int32Array): Layout {
  const root = newBox(tree.fn[0], undefined, 0, 1, nodes.length);
  root.kind = tree.kind[0];
  const rows = [[root]];
  const open = [root];
  nodes.forEach((leaf, x) => {
    const path = [];
    for (let node = leaf; node > 0; node = tree.parent[node]) path.push(node);
    path.reverse().forEach((node, above) => {
      if (open.at(above + 1)?.fn !== tree.fn[node]) {
        const box = newBox(tree.fn[node], open[above], x / nodes.length, 0, 0);
        box.kind = tree.kind[node];
        open.splice(above + 1, Infinity, box);
        (rows[above + 1] ??= []).push(box);
      }
      open[above + 1].width = ++open[above + 1].value / nodes.length;
    });
    open.length = path.length + 1;
  });
  return { rows, zoomed: root };
}

/** One thread's stacks in the order of time, over the selected range. */
export class StackChart implements Panel {
  private readonly view = new FlameCanvas(
    "Stack chart. Arrow keys move, and Enter selects a frame's time.",
  );
  private readonly axis = h("canvas", "axis");
  private readonly title = h("div", "actions");
  private readonly status = h("div", { className: "status", role: "status" });
  private readonly memo = new Memo<[Layout, string]>();
  readonly element: HTMLElement;
  private layout?: Layout;
  private cursor?: Box;
  private thread = "";

  constructor(
    private readonly store: Store,
    private readonly recording: Recording,
    private readonly source: FlameSource,
    private readonly search: Search,
    folding: HTMLElement,
  ) {
    const { view } = this;
    const tools = h("div", "tools", folding, this.title);
    this.element = h(
      "div",
      "flame-panel",
      tools,
      this.axis,
      view.element,
      h("footer", "", this.status),
    );
    watchPointer(view.canvas, {
      timeAt: (event) => this.timeOf(Math.min(Math.max(this.shareAt(event), 0), 1), 0),
      hover: (event) => {
        const box = view.boxAt(event);
        this.point(box);
        if (box) showTooltip(event, h("b", "", this.name(box)), h("div", "", this.when(box)));
      },
      click: (event) => this.selectBox(view.boxAt(event)),
      preview: (range) => {
        const [from, to] = recording.range;
        const [left, right] = (range ?? [from, from]).map((time) => (time - from) / (to - from));
        view.mark(range && newBox(0, undefined, left, right - left, 0));
      },
      select: (range) => this.select(range),
    });
    view.canvas.onkeydown = (event) => {
      if (!this.layout || event.altKey || event.ctrlKey || event.metaKey) return;
      const next = boxAfterKey(this.layout, this.cursor ?? this.layout.zoomed, event.key, true);
      if (next) this.point(next, true);
      else if (event.key === "Enter") this.selectBox(this.cursor);
      else return;
      event.preventDefault();
    };
  }

  render(): void {
    const { recording, store, view } = this;
    const tracks = recording.tracks(recording.eventId, { follow: false });
    const keys = [tracks, store.state.range, store.state.unfold, view.width];
    const last = this.layout;
    const [layout, thread] = this.memo.get(keys, () => this.layOut(tracks));
    [this.layout, this.thread] = [layout, thread];
    fill(
      this.title,
      h("b", "", thread),
      tracks.length > 1 && h("span", "muted", `the busiest of ${plural(tracks.length, "thread")}`),
      button("Choose a thread", () => store.set({ tab: "threads", list: "threads", thread: "" })),
      store.state.range !== "" && button("Whole time", () => store.set({ range: "" })),
    );
    drawAxis(
      prepare(this.axis, view.width, AXIS_HEIGHT),
      recording,
      recording.range,
      view.width,
      0,
    );
    view.show({
      layout,
      rootOnTop: true,
      name: (box) => this.name(box),
      color: this.source.colors(layout),
      own: this.source.own,
      matches: this.search.matches(),
    });
    this.point(layout === last ? this.cursor : undefined);
  }

  private layOut(tracks: Track[]): [Layout, thread: string] {
    const { recording } = this;
    const { range, event, header } = recording;
    const sums = tracks.map((track) => recording.sum(recording.inRange(track)));
    const track = tracks.at(sums.reduce((best, sum, i) => (sum > sums[best] ? i : best), 0));
    // The first tick after the range stands for the end of it.
    const reach: Range = [range[0], range[1] + (event.unit === "ns" ? event.period / 1e9 : 0)];
    const nodes = track
      ? nodesByPixel(recording.inRange(track, reach), range, this.view.width, event.unit === "ns")
      : new Int32Array();
    const folded = this.store.state.unfold ? undefined : recording.folded;
    const layout = folded
      ? chartLayout(
          folded.tree,
          nodes.map((node) => (node < 0 ? node : folded.nodeOf[node])),
        )
      : chartLayout(recording.tree, nodes);
    return [layout, track ? threadLabel(header.threads[track.thread]) : ""];
  }

  private name(box: Box): string {
    return box.parent ? this.source.tree.names[box.fn] : this.thread;
  }

  private shareAt({ clientX }: MouseEvent): number {
    return (clientX - this.view.canvas.getBoundingClientRect().left) / this.view.width;
  }

  private timeOf(left: number, width: number): Range {
    const [from, to] = this.recording.range;
    return [from + left * (to - from), from + (left + width) * (to - from)];
  }

  private when({ left, width }: Box): string {
    const [from, to] = this.timeOf(left, width);
    return `about ${seconds(to - from)} from ${this.recording.moment(from)}`;
  }

  private select(range: Range): void {
    if (range[1] - range[0] >= this.recording.header.tick)
      this.store.set({ range: rangeText(range), thread: this.thread });
  }

  private selectBox(box: Box | undefined): void {
    if (box?.parent) this.select(this.timeOf(box.left, box.width));
  }

  private point(box: Box | undefined, reveal = false): void {
    this.cursor = box;
    this.view.mark(box, reveal);
    if (box) fill(this.status, frameName(this.name(box)), h("span", "muted", this.when(box)));
    else if (this.layout?.rows.length === 1)
      fill(this.status, "No samples here. Widen the range or clear a filter.");
    else
      fill(
        this.status,
        h("span", "muted", "Drag or click to zoom in time. Calls between two samples don't show."),
      );
  }
}
