import type { Columns, EventInfo, Process, ReportHeader, Thread } from "./payload";
import { compile } from "./search";
import { Memo, type Range, type Store } from "./state";
import { Tree, type Weights } from "./tree";

/** One thread's samples of one event: rows [start, end) of the columns, in time order. */
export interface Track {
  event: number;
  thread: number;
  start: number;
  end: number;
  lasting?: boolean; // As its event is.
  range?: Range; // If it was narrowed to one.
}

export function processLabel({ name, pid }: Process): string {
  return pid ? `${name} (${String(pid)})` : name;
}

export function threadLabel({ name, tid }: Thread): string {
  return tid ? `${name} (${String(tid)})` : name;
}

/** The samples, and the part of them that the reader's filters and range keep. */
export class Recording {
  readonly tree: Tree;
  readonly time: Float64Array;
  readonly node: Uint32Array;
  readonly weight: Float64Array;
  readonly state: Uint32Array; // ThreadState.
  readonly cut: Uint32Array; // 1 for an incomplete stack.
  readonly inCollection: Uint32Array; // 1 where a thread with other jobs collects garbage.
  private readonly allTracks: Track[] = [];
  private readonly filtered: Memo<Track[]>[];
  private readonly weighed: Memo<Weights>[];

  constructor(
    readonly header: ReportHeader,
    columns: Columns,
    private readonly store: Store,
  ) {
    this.tree = new Tree(header.functions, header.places, columns);
    const [events, threads, lengths] = [columns.ids(), columns.ids(), columns.ids()];
    this.time = columns.weights();
    this.node = columns.ids();
    this.weight = columns.weights();
    this.state = columns.ids();
    this.cut = columns.ids();
    this.inCollection = columns.ids();
    let start = 0;
    lengths.forEach((length, i) => {
      const end = start + length;
      const { lasting } = header.events[events[i]];
      this.allTracks.push({ event: events[i], thread: threads[i], start, end, lasting });
      for (let ticks = 0; start < end; start++) {
        ticks += this.time[start];
        this.time[start] = header.from + ticks * header.tick;
      }
    });
    this.filtered = header.events.map(() => new Memo());
    this.weighed = header.events.map(() => new Memo());
  }

  get eventId(): number {
    const found = this.header.events.findIndex(({ name }) => name === this.store.state.event);
    return found < 0 ? this.header.event : found;
  }

  get event(): EventInfo {
    return this.header.events[this.eventId];
  }

  get range(): Range {
    return this.store.range() ?? [this.header.from, this.header.to];
  }

  /** A filter names one process, or all that share a name. */
  keepsProcess(id: number): boolean {
    const { container, process: wanted } = this.store.state;
    const process = this.header.processes[id];
    if (container && container !== process.container) return false;
    return !wanted || wanted === process.name || wanted === processLabel(process);
  }

  /** This filter can also be a /pattern/. */
  keepsThread(id: number): boolean {
    const wanted = this.store.state.thread;
    const thread = this.header.threads[id];
    if (!this.keepsProcess(thread.process)) return false;
    if (!wanted || wanted === thread.name || wanted === threadLabel(thread)) return true;
    return /^\/.+\/$/.test(wanted) && (compile(wanted.slice(1, -1))?.test(thread.name) ?? false);
  }

  unfilteredTracks(event = this.eventId): Track[] {
    return this.allTracks.filter((track) => track.event === event);
  }

  /** What the filters keep, over the whole time. */
  tracks(event = this.eventId): Track[] {
    const { container, process, thread } = this.store.state;
    return this.filtered[event].get([container, process, thread], () =>
      this.unfilteredTracks(event).filter((track) => this.keepsThread(track.thread)),
    );
  }

  /** What the filters and the range keep. */
  selection(event = this.eventId): Track[] {
    return this.tracks(event)
      .map((track) => this.inRange(track))
      .filter(({ start, end }) => start < end);
  }

  inRange(track: Track): Track {
    const range = this.store.range();
    if (!range) return track;
    let start = this.seek(track, range[0]);
    for (let i = track.start; track.lasting && i < start; i++) {
      if (this.time[i] + this.length(track, i) > range[0]) start = i;
    }
    return { ...track, start, end: this.seek(track, range[1]), range };
  }

  /** How long a sample lasts, in seconds: 0 unless it is a wait. */
  length({ lasting }: Track, i: number): number {
    return lasting && this.state[i] ? this.weight[i] / 1e9 : 0;
  }

  /** A sample's weight, less the part of a wait that lies outside the track's range. */
  weightIn(track: Track, i: number): number {
    if (!track.lasting || !track.range) return this.weight[i];
    const [from, to] = track.range;
    const [time, length] = [this.time[i], this.length(track, i)];
    if (!length) return time < from - this.header.tick / 2 ? 0 : this.weight[i];
    return Math.max(Math.min(time + length, to) - Math.max(time, from), 0) * 1e9;
  }

  /** Deals a sample's weight out to the bins that it covers, counted from the page's start. */
  spread(
    track: Track,
    i: number,
    perSecond: number,
    bins: number,
    add: (bin: number, weight: number) => void,
  ): void {
    const from = (this.time[i] - this.header.from) * perSecond;
    const length = this.length(track, i) * perSecond;
    if (!length) add(Math.min(Math.floor(from), bins - 1), this.weight[i]);
    for (let bin = Math.floor(from); length && bin < Math.min(from + length, bins); bin++) {
      add(
        bin,
        (this.weight[i] * (Math.min(from + length, bin + 1) - Math.max(from, bin))) / length,
      );
    }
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
    for (let i = track.start; i < track.end; i++) sum += this.weightIn(track, i);
    return sum;
  }

  weights(event = this.eventId): Weights {
    return this.weighed[event].get([this.tracks(event), this.store.state.range], () => {
      const { node } = this;
      const self = new Float64Array(this.tree.size);
      for (const track of this.selection(event)) {
        for (let i = track.start; i < track.end; i++) self[node[i]] += this.weightIn(track, i);
      }
      return this.tree.weigh(self);
    });
  }

  private seek({ start, end }: Track, time: number): number {
    // Half a tick keeps rounding from moving a sample across the edge.
    const edge = time - this.header.tick / 2;
    while (start < end) {
      const middle = (start + end) >>> 1;
      if (this.time[middle] < edge) start = middle + 1;
      else end = middle;
    }
    return start;
  }
}

export function sampleCount(tracks: Track[]): number {
  return tracks.reduce((count, { start, end }) => count + end - start, 0);
}

export function addTo<K>(sums: Map<K, number>, key: K, value: number): void {
  sums.set(key, (sums.get(key) ?? 0) + value);
}

export function largestFirst<K>(sums: Map<K, number>): [K, number][] {
  return [...sums].sort((a, b) => b[1] - a[1]);
}
