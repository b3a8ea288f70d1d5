import { clockTime, moment } from "./format";
import { compile } from "./pattern";
import type { Columns, EventInfo, Process, ReportHeader, Span, Thread } from "./payload";
import { type Choices, Memo, type Range } from "./state";
import { Tree, type Weights } from "./tree";

const ROUNDING = 1e-9; // Of sums of seconds.

/** One thread's samples of one event: rows [start, end) of the columns, in time order. */
export interface Track {
  event: number;
  thread: number;
  start: number;
  end: number;
  longest: number; // Of its samples' durations.
  isPlain: boolean; // Each row is one sample, and an instant.
  range?: Range; // If it was narrowed to one that can cut its rows.
}

function fromZigzag(code: number): number {
  return code % 2 ? -(code + 1) / 2 : code / 2;
}

function sumOf(column: Float64Array, { start, end }: Track): number {
  let sum = 0;
  for (let i = start; i < end; i++) sum += column[i];
  return sum;
}

export function processLabel({ name, pid }: Process): string {
  return pid ? `${name} (${String(pid)})` : name;
}

export function threadLabel({ name, tid, id }: Thread): string {
  return tid ? `${name} (${id})` : name;
}

/** tests/viewer/engine.ts holds this to what userspace/query gives.
 * The samples, and the part of them that the reader's filters and range keep. */
export class Recording {
  readonly tree: Tree;
  readonly time: Float64Array;
  readonly node: Uint32Array;
  readonly weight: Float64Array;
  readonly state: Uint32Array; // ThreadState.
  readonly cut: Uint32Array; // 1 for an incomplete stack.
  readonly inCollection: Uint32Array; // 1 where a thread with other jobs collects garbage.
  private readonly duration: Float64Array; // 0 for an instant.
  private readonly count: Float64Array; // How many samples it stands for.
  private readonly value: Float64Array; // What a whole row adds.
  private readonly allTracks: Track[] = [];
  private readonly filtered: Memo<Track[]>[];
  private readonly weighed: Memo<Weights>[];

  constructor(
    readonly header: ReportHeader,
    columns: Columns,
    private readonly store: Choices,
  ) {
    this.tree = new Tree(header.functions, header.places, columns);
    const [events, threads, lengths] = [columns.ids(), columns.ids(), columns.ids()];
    this.time = columns.weights();
    this.node = columns.ids();
    this.weight = columns.weights();
    this.state = columns.ids();
    this.cut = columns.ids();
    this.inCollection = columns.ids();
    const offset = columns.weights();
    this.duration = columns.weights().map((microseconds) => microseconds / 1e6);
    this.count = columns.weights();
    this.value = header.counted ? this.count.map((count) => Math.max(count, 1)) : this.weight;
    let start = 0;
    lengths.forEach((length, i) => {
      const track = {
        event: events[i],
        thread: threads[i],
        start,
        end: start + length,
        longest: 0,
        isPlain: true,
      };
      this.allTracks.push(track);
      for (let ticks = 0; start < track.end; start++) {
        ticks += this.time[start];
        this.time[start] = header.from + ticks * header.tick + fromZigzag(offset[start]) / 1e6;
        track.longest = Math.max(track.longest, this.duration[start]);
        track.isPlain &&= this.duration[start] === 0 && this.count[start] <= 1;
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

  /** The range, with no bound where it reaches an end of the recording. */
  get openRange(): Range {
    const [from, to] = this.range;
    return [from <= this.header.from ? -Infinity : from, to >= this.header.to ? Infinity : to];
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
    return this.tracks(event).map((track) => this.inRange(track));
  }

  /** The rows that can reach into the range. */
  inRange(track: Track): Track {
    if (!this.store.range()) return track;
    const [from, to] = this.openRange;
    const { tick } = this.header;
    if (track.isPlain) {
      // As in shareWithin().
      return {
        ...track,
        start: this.seek(track, from - tick / 2),
        end: this.seek(track, to - tick / 2),
      };
    }
    const start = this.seek(track, from - track.longest - 2 * tick);
    return { ...track, start, end: this.seek(track, to + 2 * tick), range: [from, to] };
  }

  /** Visits the samples in the track's range. An interval keeps its share of the weight. */
  forEach(track: Track, visit: (i: number, weight: number, samples: number) => void): void {
    for (let i = track.start; i < track.end; i++) {
      const share = track.range ? this.shareWithin(track.range, i) : 1;
      if (share === 0) continue;
      const samples = this.count[i] > 1 ? this.count[i] * share : 1;
      visit(i, this.header.counted ? samples : this.weight[i] * share, samples);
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

  /** Deals a sample's weight out to the bins that it covers, counted from the page's start. */
  spread(
    i: number,
    perSecond: number,
    bins: number,
    add: (bin: number, weight: number) => void,
  ): void {
    const from = (this.time[i] - this.header.from) * perSecond;
    const length = this.duration[i] * perSecond;
    if (!length) add(Math.min(Math.floor(from), bins - 1), this.weight[i]);
    for (
      let bin = Math.max(Math.floor(from), 0);
      length && bin < Math.min(from + length, bins);
      bin++
    ) {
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
    if (!track.range) return sumOf(this.value, track);
    let sum = 0;
    this.forEach(track, (_, weight) => (sum += weight));
    return sum;
  }

  sampleCount(): number {
    let sum = 0;
    for (const track of this.selection()) {
      if (track.isPlain) sum += track.end - track.start;
      else this.forEach(track, (_, __, samples) => (sum += samples));
    }
    return Math.round(sum);
  }

  weights(event = this.eventId): Weights {
    return this.weighed[event].get([this.tracks(event), this.store.state.range], () => {
      const self = new Float64Array(this.tree.size);
      for (const track of this.selection(event)) this.addUp(track, this.node, self);
      return this.tree.weigh(self);
    });
  }

  /** Adds each sample's weight to the sum at its key. A call for each row would take most of a redraw. */
  private addUp(track: Track, keys: Uint32Array, sums: Float64Array): void {
    const { value } = this;
    if (track.range) this.forEach(track, (i, weight) => (sums[keys[i]] += weight));
    else for (let i = track.start; i < track.end; i++) sums[keys[i]] += value[i];
  }

  /** The selection's weight by the class of each sample's node and by its bin of time. Class -1 is left out. */
  binned(classOfNode: Int8Array, classes: number, bins: number): Float64Array[] {
    const { node, time, value } = this;
    const [from, to] = this.range;
    const perSecond = bins / (to - from);
    const sums = new Float64Array(classes * bins);
    const add = (i: number, weight: number): void => {
      if (classOfNode[node[i]] < 0) return;
      const bin = Math.min(Math.max(Math.floor((time[i] - from) * perSecond), 0), bins - 1);
      sums[classOfNode[node[i]] * bins + bin] += weight;
    };
    for (const track of this.selection()) {
      if (track.range) this.forEach(track, add);
      else for (let i = track.start; i < track.end; i++) add(i, value[i]);
    }
    return Array.from({ length: classes }, (_, i) => sums.subarray(i * bins, (i + 1) * bins));
  }

  private shareWithin([from, to]: Range, i: number): number {
    const [time, duration] = [this.time[i], this.duration[i]];
    // Half a tick keeps rounding from moving an instant across the edge.
    const middle = time + this.header.tick / 2;
    if (!duration) return from <= middle && middle < to ? 1 : 0;
    if (from <= time && time + duration <= to) return 1;
    const inside = Math.min(time + duration, to) - Math.max(time, from);
    return inside > ROUNDING ? inside / duration : 0;
  }

  private seek({ start, end }: Track, time: number): number {
    while (start < end) {
      const middle = (start + end) >>> 1;
      if (this.time[middle] < time) start = middle + 1;
      else end = middle;
    }
    return start;
  }
}

export function addTo<K>(sums: Map<K, number>, key: K, value: number): void {
  sums.set(key, (sums.get(key) ?? 0) + value);
}

export function largestFirst<K>(sums: Map<K, number>): [K, number][] {
  return [...sums].sort((a, b) => b[1] - a[1]);
}
