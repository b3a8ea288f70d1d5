import { Code } from "./code";
import { fold } from "./fold";
import { clockTime, moment } from "./format";
import { compile } from "./pattern";
import type { Columns, EventInfo, Process, ReportHeader, Span, Thread } from "./payload";
import { matching, reshape } from "./reshape";
import { Flag, readSeries, ROUNDING, rowsWhere, shareWithin, type Track, within } from "./samples";
import { type Choices, Memo, parseRange, type Range } from "./state";
import { Kind, Tree, type Weights } from "./tree";
import { type Derived, weightsIn } from "./tree_builder";

export function processLabel({ name, pid }: Process): string {
  return pid ? `${name} (${String(pid)})` : name;
}

export function threadLabel({ name, tid, id }: Thread): string {
  return tid ? `${name} (${id})` : name;
}

/** The filter is a thread's name or label, its pool's name, or a /pattern/. */
export function threadTest(wanted: string): (thread: Thread) => boolean {
  const pattern = /^\/.+\/$/.test(wanted) ? compile(wanted.slice(1, -1)) : undefined;
  return (thread) =>
    !wanted ||
    [thread.name, thread.pool, threadLabel(thread)].includes(wanted) ||
    pattern?.test(thread.name) === true;
}

/** Where a view needs other samples than the reader's switches give. */
export interface Variant {
  idle?: boolean;
  follow?: boolean;
}

/** tests/viewer/engine.ts holds this to what userspace/query gives.
 * The samples, and the part of them that the reader's filters and range keep. */
export class Recording {
  readonly code: Code;
  readonly recordedTree: Tree;
  private readonly series: Track[][];
  private readonly reshaped = new Memo<Derived | undefined>();
  private readonly folds = new Memo<Derived | undefined>();
  private readonly foldedWeights = new Memo<Weights>();
  private readonly threadsKept = new Memo<boolean[]>();
  // By series, without and with idle rows.
  private readonly memos: {
    rows: Memo<Track[]>;
    tracks: Memo<Track[]>;
    weights: Memo<Weights>;
  }[][];

  constructor(
    readonly header: ReportHeader,
    columns: Columns,
    private readonly store: Choices,
  ) {
    this.recordedTree = new Tree(header.functions, header.places, columns);
    this.code = new Code(header, columns);
    this.series = readSeries(header, columns);
    this.memos = this.series.map(() =>
      [0, 1].map(() => ({ rows: new Memo(), tracks: new Memo(), weights: new Memo() })),
    );
  }

  /** With the frames that the reader has chosen. */
  get tree(): Tree {
    return this.shape?.tree ?? this.recordedTree;
  }

  /** That tree with its runs of library frames folded, if it has any. */
  get folded(): Derived | undefined {
    const { tree } = this;
    return this.folds.get([tree], () => fold(tree, this.code.own, this.header.standIns));
  }

  get eventId(): number {
    const found = this.header.events.findIndex(({ name }) => name === this.store.state.event);
    return found < 0 ? this.header.event : found;
  }

  get event(): EventInfo {
    return this.header.events[this.eventId];
  }

  /** The first event that measures one of these, by their order, or -1. */
  eventOf(...quantities: number[]): number {
    const { events } = this.header;
    const ids = quantities.map((wanted) => events.findIndex(({ quantity }) => quantity === wanted));
    return ids.find((id) => id >= 0) ?? -1;
  }

  get range(): Range {
    return this.partOfWhole(this.store.state.range);
  }

  /** What the time axis shows. */
  get window(): Range {
    return this.partOfWhole(this.store.state.window);
  }

  get openRange(): Range {
    return this.opened(this.range);
  }

  moment(time: number): string {
    const { clock, startedAt, from, to } = this.header;
    return clock ? clockTime(startedAt + time, to - from) : moment(time);
  }

  /** A filter names one process, or all that share a name. */
  keepsProcess(id: number): boolean {
    const { container, process: wanted } = this.store.state;
    const process = this.header.processes[id];
    if (container && container !== process.container) return false;
    return !wanted || wanted === process.name || wanted === processLabel(process);
  }

  keepsThread(id: number): boolean {
    return this.keptThreads()[id];
  }

  unfilteredTracks(event = this.eventId): Track[] {
    return this.series[event];
  }

  /** What the filters keep, over the whole time. */
  tracks(event = this.eventId, variant: Variant = {}): Track[] {
    const [series, idle] = this.resolve(event, variant);
    const { request, state, include } = this.store.state;
    const memos = this.memos[series][Number(idle)];
    const rows = memos.rows.get([request, state, include, this.shape], () =>
      this.filterRows(this.series[series], idle),
    );
    const kept = this.keptThreads();
    return memos.tracks.get([rows, kept], () => rows.filter(({ thread }) => kept[thread]));
  }

  /** What the filters and the range keep. */
  selection(event = this.eventId, variant: Variant = {}): Track[] {
    return this.tracks(event, variant).map((track) => this.inRange(track));
  }

  inRange(track: Track, range = this.range): Track {
    const open = this.opened(range);
    return open.some(Number.isFinite) ? within(track, open, this.header.tick) : track;
  }

  /** Visits the samples in the track's range. An interval keeps its share of the weight. */
  forEach(track: Track, visit: (i: number, weight: number, samples: number) => void): void {
    const { count, weight } = track.rows;
    for (let i = track.start; i < track.end; i++) {
      const share = shareWithin(track, i, this.header.tick);
      if (share === 0) continue;
      const samples = count[i] > 1 ? count[i] * share : 1;
      visit(i, this.header.counted ? samples : weight[i] * share, samples);
    }
  }

  /** The spans that reach into the range, cut at its ends. */
  spansInRange(spans: Span[]): Span[] {
    const [from, to] = this.openRange;
    return spans.flatMap((span) => {
      const end = span.start + span.duration;
      if (from <= span.start && span.start < to && end <= to) return [span];
      const start = Math.max(span.start, from);
      const duration = Math.min(end, to) - start;
      return duration > ROUNDING ? [{ ...span, start, duration }] : [];
    });
  }

  /** Nanoseconds of CPU time within the range, as the number of cores that they kept busy. */
  cores(time: number): number {
    const [from, to] = this.range;
    const { recorded } = this.header;
    const parts = recorded.length ? [...recorded].sort((a, b) => a[0] - b[0]) : [this.range];
    let [covered, reached] = [0, from];
    for (const [start, end] of parts) {
      covered += Math.max(Math.min(end, to) - Math.max(start, reached), 0);
      reached = Math.max(reached, end);
    }
    return covered && time / 1e9 / covered;
  }

  sum(track: Track): number {
    let sum = 0;
    if (track.range) this.forEach(track, (_, weight) => (sum += weight));
    else for (let i = track.start; i < track.end; i++) sum += track.rows.weight[i];
    return sum;
  }

  sampleCount(): number {
    let sum = 0;
    for (const track of this.selection(this.eventId, { follow: false })) {
      if (track.isPlain) sum += track.end - track.start;
      else this.forEach(track, (_, __, samples) => (sum += samples));
    }
    return Math.round(sum);
  }

  weights(event = this.eventId, variant: Variant = {}): Weights {
    const [series, idle] = this.resolve(event, variant);
    const keys = [this.tracks(event, variant), this.store.state.range];
    return this.memos[series][Number(idle)].weights.get(keys, () => {
      const self = new Float64Array(this.tree.size);
      for (const track of this.selection(event, variant)) this.addUp(track, self);
      return this.tree.weigh(self);
    });
  }

  /** The same, for a graph: folded, unless the reader wants to see a frame that would be. */
  graphWeights(): Weights {
    const { unfold, focus } = this.store.state;
    const weights = this.weights();
    const folded =
      unfold || (focus && !this.code.own[weights.tree.find(focus)]) ? undefined : this.folded;
    return folded ? this.foldedWeights.get([weights], () => weightsIn(folded, weights)) : weights;
  }

  /** A call for each row would take most of a redraw. */
  private addUp(track: Track, sums: Float64Array): void {
    const { node, weight } = track.rows;
    if (track.range) this.forEach(track, (i, part) => (sums[node[i]] += part));
    else for (let i = track.start; i < track.end; i++) sums[node[i]] += weight[i];
  }

  private get shape(): Derived | undefined {
    const { state } = this.store;
    return this.reshaped.get([state.start, state.hide, state.only, state.collapse], () =>
      reshape(this.recordedTree, this.code, state, this.header.standIns.hidden),
    );
  }

  private partOfWhole(text: string): Range {
    const { from, to } = this.header;
    const [start, end] = parseRange(text) ?? [from, to];
    return start < to && end > from ? [Math.max(start, from), Math.min(end, to)] : [from, to];
  }

  /** With no bound where it reaches an end of the recording. */
  private opened([from, to]: Range): Range {
    return [from <= this.header.from ? -Infinity : from, to >= this.header.to ? Infinity : to];
  }

  private keptThreads(): boolean[] {
    const { container, process, thread } = this.store.state;
    return this.threadsKept.get([container, process, thread], () => {
      const test = threadTest(thread);
      return this.header.threads.map((each) => this.keepsProcess(each.process) && test(each));
    });
  }

  private resolve(event: number, variant: Variant): [series: number, idle: boolean] {
    const { state } = this.store;
    const followed = event + this.header.events.length;
    const follows = (variant.follow ?? state.follow === "1") && this.series[followed].length > 0;
    return [follows ? followed : event, variant.idle ?? state.idle === "1"];
  }

  private filterRows(tracks: Track[], idle: boolean): Track[] {
    const { request, state, include } = this.store.state;
    const route = request ? this.header.routes.indexOf(request) : undefined;
    const wanted = state ? Number(state) : undefined;
    const through = this.stacksThrough(include);
    const nodeOf = this.shape?.nodeOf;
    return rowsWhere(
      tracks,
      (rows, i) =>
        (idle || (rows.flags[i] & Flag.idle) === 0) &&
        (route === undefined || rows.route[i] === route) &&
        (wanted === undefined || rows.state[i] === wanted) &&
        through?.[rows.node[i]] !== 0 &&
        nodeOf?.[rows.node[i]] !== -1,
      nodeOf,
    );
  }

  /** By recorded node: 1 if its stack has a matching frame. */
  private stacksThrough(pattern: string): Uint8Array | undefined {
    const matches = matching(this.code, pattern);
    if (!matches) return undefined;
    const { size, parent, fn, kind } = this.recordedTree;
    const through = new Uint8Array(size);
    for (let node = 1; node < size; node++) {
      through[node] = through[parent[node]] | (kind[node] === Kind.group ? 0 : matches[fn[node]]);
    }
    return through;
  }
}
