// Each thread's time in each state, and which threads are unlike their pools.

import { STATES } from "./colors";
import { percent } from "./format";
import { shortName } from "./names";
import { Quantity } from "./payload";
import type { Recording } from "./recording";
import { Flag } from "./samples";
import { addTo, groupBy, largestFirst, percentile, sumOf } from "./sums";

export const IDLE = STATES.length; // Follows the states in `parts`.
const RUNNABLE = 1;
const SMALLEST_POOL = 3;
const LEAST_DIFFERENCE = 0.05; // Of the range.
const DOING = ["runs", "waits for a CPU", "sleeps at work", "waits for the disk"];

export interface ThreadTimes {
  thread: number;
  parts: number[];
  sites: Map<number, number>; // Its work, by the function that says most of where it is.
  unlike: string; // How it differs from its pool, if it does.
}

export function busyTime({ parts }: { parts: number[] }): number {
  return sumOf(parts.slice(0, IDLE), (part) => part);
}

/** Those that tell the states, or else the one that is shown. */
export function stateEvents(recording: Recording): number[] {
  const [wall, cpu, offCpu] = [Quantity.wall, Quantity.cpu, Quantity.offCpu].map((each) =>
    recording.eventOf(each),
  );
  const events = (wall >= 0 ? [wall] : [cpu, offCpu]).filter((event) => event >= 0);
  return events.length ? events : [recording.eventId];
}

export function poolsOf({ header }: Recording, threads: ThreadTimes[]): ThreadTimes[][] {
  const keyOf = ({ thread }: ThreadTimes): string =>
    `${String(header.threads[thread].process)} ${header.threads[thread].pool}`;
  return [...groupBy(threads, keyOf).values()];
}

/** By twice or half the pool's median, and by far more than its members differ anyway. */
function markByState(pool: ThreadTimes[], length: number): void {
  const widest = pool.map(() => 0);
  DOING.forEach((doing, state) => {
    const shares = pool.map(({ parts }) => parts[state] / length);
    const median = percentile(shares, 50);
    const usual = percentile(
      shares.map((share) => Math.abs(share - median)),
      50,
    );
    shares.forEach((share, i) => {
      const difference = Math.abs(share - median);
      if (difference < Math.max(LEAST_DIFFERENCE, 8 * usual)) return;
      // What it does more of says more than what it then lacks.
      const telling = difference + Number(share > median);
      if ((share < 2 * median && share > median / 2) || telling <= widest[i]) return;
      widest[i] = telling;
      pool[i].unlike = `${doing} ${percent(share)} of the time, and its pool ${percent(median)}`;
    });
  });
}

function markByCode(pool: ThreadTimes[], length: number, names: string[]): void {
  const all = new Map<number, number>();
  for (const { sites } of pool) for (const [fn, time] of sites) addTo(all, fn, time);
  const work = (sites: Map<number, number>): number => sumOf(sites.values(), (time) => time);
  const poolTime = work(all);
  for (const member of pool) {
    const [fn, time] = largestFirst(member.sites).at(0) ?? [0, 0];
    const [own, others] = [work(member.sites), poolTime - work(member.sites)];
    if (time < 2 * LEAST_DIFFERENCE * length || time < own / 2) continue;
    if (member.unlike) member.unlike += `; mostly in ${shortName(names[fn])}`;
    // The others must have had the time to show what is usual.
    else if (others >= own && (all.get(fn) ?? 0) - time < 0.05 * others)
      member.unlike = `alone spends ${percent(time / own)} of its work in ${shortName(names[fn])}`;
  }
}

export function threadTimes(recording: Recording): ThreadTimes[] {
  const { tree, code, range, header } = recording;
  const sites = code.sites(tree);
  const events = stateEvents(recording);
  const byThread = new Map<number, ThreadTimes>();
  const bySite = new Float64Array(tree.names.length); // All zero between tracks.
  for (const track of events.flatMap((event) =>
    recording.selection(event, { idle: true, follow: false }),
  )) {
    const { thread, rows } = track;
    const times = byThread.get(thread) ?? {
      thread,
      parts: new Array<number>(IDLE + 1).fill(0),
      sites: new Map<number, number>(),
      unlike: "",
    };
    const seen: number[] = [];
    recording.forEach(track, (i, weight) => {
      const isIdle = rows.flags[i] & Flag.idle;
      times.parts[isIdle ? IDLE : rows.state[i]] += weight;
      // One that waits for a CPU still has the stack in which it slept.
      if (isIdle || !weight || rows.state[i] === RUNNABLE) return;
      const fn = tree.fn[sites[rows.node[i]]];
      if (!bySite[fn]) seen.push(fn);
      bySite[fn] += weight;
    });
    for (const fn of seen) {
      addTo(times.sites, fn, bySite[fn]);
      bySite[fn] = 0;
    }
    if (times.parts.some((part) => part > 0)) byThread.set(thread, times);
  }
  const threads = [...byThread.values()];
  if (header.events[events[0]].unit !== "ns") return threads;
  for (const pool of poolsOf(recording, threads).filter(({ length }) => length >= SMALLEST_POOL)) {
    const length = 1e9 * (range[1] - range[0]);
    markByState(pool, length);
    markByCode(pool, length, tree.names);
  }
  return threads;
}
