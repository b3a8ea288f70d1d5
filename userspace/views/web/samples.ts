// The columns that page_samples.cpp writes, and sums over them.

import type { Columns, ReportHeader } from "./payload";
import type { Range } from "./state";

export const ROUNDING = 1e-9; // Of sums of seconds.

export const Flag = {
  cut: 1, // Its stack is incomplete.
  inCollection: 2, // A thread with other jobs collects garbage.
  idle: 4,
  delegated: 8, // Work in a pool, which its request has already as a wait.
  inKernel: 16,
} as const;

export interface Rows {
  time: Float64Array;
  duration: Float64Array; // 0 for an instant.
  weight: Float64Array;
  count: Float64Array; // How many samples it stands for.
  node: Uint32Array;
  state: Uint32Array; // ThreadState.
  flags: Uint32Array;
  route: Uint32Array;
}

/** One thread's samples of one event: rows [start, end), in time order. */
export interface Track {
  thread: number;
  rows: Rows;
  start: number;
  end: number;
  longest: number; // Of its samples' durations.
  isPlain: boolean; // Each row is one sample, and an instant.
  range?: Range; // If it was narrowed to one that can cut its rows.
}

function fromZigzag(code: number): number {
  return code % 2 ? -(code + 1) / 2 : code / 2;
}

/** The tracks of each event, and after all those, of each event with its waits followed. */
export function readSeries(header: ReportHeader, columns: Columns): Track[][] {
  const [seriesOf, threads, lengths] = [columns.ids(), columns.ids(), columns.ids()];
  const [time, node, weight] = [columns.weights(), columns.ids(), columns.weights()];
  const [state, flags, route] = [columns.ids(), columns.ids(), columns.ids()];
  const [offset, duration, count] = [columns.weights(), columns.weights(), columns.weights()];
  const rows = { time, duration, weight, count, node, state, flags, route };
  const series = Array.from({ length: 2 * header.events.length }, (): Track[] => []);
  let start = 0;
  lengths.forEach((length, i) => {
    const track = {
      thread: threads[i],
      rows,
      start,
      end: start + length,
      longest: 0,
      isPlain: true,
    };
    series[seriesOf[i]].push(track);
    for (let ticks = 0; start < track.end; start++) {
      ticks += time[start];
      time[start] = header.from + ticks * header.tick + fromZigzag(offset[start]) / 1e6;
      duration[start] /= 1e6;
      if (header.counted) weight[start] = Math.max(count[start], 1);
      track.longest = Math.max(track.longest, duration[start]);
      track.isPlain &&= duration[start] === 0 && count[start] <= 1;
    }
  });
  return series;
}

/** A copy of the rows that `keeps`, with their nodes renumbered. The tracks must share their rows. */
export function rowsWhere(
  tracks: Track[],
  keeps: (rows: Rows, i: number) => boolean,
  nodeOf?: Int32Array,
): Track[] {
  if (tracks.length === 0) return tracks;
  const all = tracks[0].rows;
  const kept = new Uint32Array(tracks.reduce((sum, { start, end }) => sum + end - start, 0));
  let size = 0;
  const ranges = tracks.map((track) => {
    const start = size;
    for (let i = track.start; i < track.end; i++) if (keeps(all, i)) kept[size++] = i;
    return { ...track, start, end: size };
  });
  if (size === kept.length && !nodeOf) return tracks;
  const numbers = (column: Float64Array): Float64Array => {
    const copy = new Float64Array(size);
    for (let i = 0; i < size; i++) copy[i] = column[kept[i]];
    return copy;
  };
  const ids = (column: Uint32Array): Uint32Array => {
    const copy = new Uint32Array(size);
    for (let i = 0; i < size; i++) copy[i] = column[kept[i]];
    return copy;
  };
  const [time, duration, weight, count] = [all.time, all.duration, all.weight, all.count].map(
    numbers,
  );
  const [node, state, flags, route] = [all.node, all.state, all.flags, all.route].map(ids);
  for (let i = 0; nodeOf && i < size; i++) node[i] = nodeOf[node[i]];
  const rows = { time, duration, weight, count, node, state, flags, route };
  return ranges.filter(({ start, end }) => start < end).map((track) => ({ ...track, rows }));
}

function seek({ rows, start, end }: Track, time: number): number {
  while (start < end) {
    const middle = (start + end) >>> 1;
    if (rows.time[middle] < time) start = middle + 1;
    else end = middle;
  }
  return start;
}

/** The rows that can reach into the range. Half a tick keeps rounding from moving an instant across an edge. */
export function within(track: Track, [from, to]: Range, tick: number): Track {
  if (track.isPlain) {
    return { ...track, start: seek(track, from - tick / 2), end: seek(track, to - tick / 2) };
  }
  const start = seek(track, from - track.longest - 2 * tick);
  return { ...track, start, end: seek(track, to + 2 * tick), range: [from, to] };
}

export function shareWithin({ rows, range }: Track, i: number, tick: number): number {
  if (!range) return 1;
  const [from, to] = range;
  const [time, duration] = [rows.time[i], rows.duration[i]];
  if (!duration) return from <= time + tick / 2 && time + tick / 2 < to ? 1 : 0;
  if (from <= time && time + duration <= to) return 1;
  const inside = Math.min(time + duration, to) - Math.max(time, from);
  return inside > ROUNDING ? inside / duration : 0;
}

/** Deals each row's weight out to the bins that it covers. The track must be within their range. */
export function spread(
  { rows, start, end, range }: Track,
  [first, last]: Range,
  bins: number,
  add: (bin: number, weight: number, i: number) => void,
): void {
  const perSecond = bins / (last - first);
  for (let i = start; i < end; i++) {
    const from = (rows.time[i] - first) * perSecond;
    const length = rows.duration[i] * perSecond;
    if (!length && range && (rows.time[i] < range[0] || rows.time[i] >= range[1])) continue;
    if (!length) add(Math.min(Math.max(Math.floor(from), 0), bins - 1), rows.weight[i], i);
    const until = length && Math.min(from + length, bins);
    for (let bin = Math.max(Math.floor(from), 0); bin < until; bin++) {
      add(bin, (rows.weight[i] * (Math.min(until, bin + 1) - Math.max(from, bin))) / length, i);
    }
  }
}
