// Each thread's time in each state, and which threads are unlike their pools.

import { STATES } from "./colors";
import { percent } from "./format";
import { shortName } from "./names";
import { Quantity } from "./payload";
import type { Recording } from "./recording";
import { Flag, shareWithin, type Track } from "./samples";
import { groupBy, percentile, sumOf } from "./sums";

const IDLE = STATES.length; // Follows the states in `parts`.
const RUNNABLE = 1;
const SMALLEST_POOL = 3;
const LEAST_DIFFERENCE = 0.05; // Of the range.
const DOING = ["runs", "waits for a CPU", "sleeps at work", "waits for the disk"];

/** Where most of some work is, by the functions that say most of where a stack is. */
interface Work {
  all: number;
  site: number; // A function, or -1.
  atSite: number;
}

export interface ThreadTimes {
  thread: number;
  parts: number[];
  work: Work;
  unlike: string; // How it differs from its pool, if it does.
}

export interface Pool {
  members: ThreadTimes[];
  work: Work;
}

export function busyTime({ parts }: { parts: number[] }): number {
  return sumOf(parts.slice(0, IDLE), (part) => part);
}

/** Those that tell the states, or else the one that is shown. */
export function stateEvents(recording: Recording): number[] {
  const wall = recording.eventOf(Quantity.wall);
  const halves = [Quantity.cpu, Quantity.offCpu].map((each) => recording.eventOf(each));
  const events = (wall >= 0 ? [wall] : halves).filter((event) => event >= 0);
  return events.length ? events : [recording.eventId];
}

/** Sums by function, which can be cleared in the time that they took to make. */
class SiteSums {
  readonly sums: Float64Array;
  readonly seen: number[] = [];

  constructor(functions: number) {
    this.sums = new Float64Array(functions);
  }

  add(fn: number, time: number): void {
    if (this.sums[fn] === 0) this.seen.push(fn);
    this.sums[fn] += time;
  }

  take(): Work {
    const work = { all: 0, site: -1, atSite: 0 };
    for (const fn of this.seen.splice(0)) {
      work.all += this.sums[fn];
      if (this.sums[fn] > work.atSite) Object.assign(work, { site: fn, atSite: this.sums[fn] });
      this.sums[fn] = 0;
    }
    return work;
  }
}

/** By twice or half the pool's median, and by far more than its members differ anyway. */
function markByState(members: ThreadTimes[], length: number): void {
  const widest = members.map(() => 0);
  DOING.forEach((doing, state) => {
    const shares = members.map(({ parts }) => parts[state] / length);
    const median = percentile(shares, 50);
    const differences = shares.map((share) => Math.abs(share - median));
    const least = Math.max(LEAST_DIFFERENCE, 8 * percentile(differences, 50));
    shares.forEach((share, i) => {
      if (differences[i] < least || (share < 2 * median && share > median / 2)) return;
      // What it does more of says more than what it then lacks.
      const telling = differences[i] + Number(share > median);
      if (telling <= widest[i]) return;
      widest[i] = telling;
      members[i].unlike = `${doing} ${percent(share)} of the time, and its pool ${percent(median)}`;
    });
  });
}

function markByCode(
  members: ThreadTimes[],
  inPool: Float64Array,
  length: number,
  names: string[],
): void {
  const poolWork = sumOf(members, ({ work }) => work.all);
  for (const member of members) {
    const { all, site, atSite } = member.work;
    if (atSite < 2 * LEAST_DIFFERENCE * length || atSite < all / 2) continue;
    const [others, name] = [poolWork - all, shortName(names[site])];
    if (member.unlike) member.unlike += `; mostly in ${name}`;
    // The others must have had the time to show what is usual.
    else if (others >= all && inPool[site] - atSite < 0.05 * others)
      member.unlike = `alone spends ${percent(atSite / all)} of its work in ${name}`;
  }
}

/** `siteOf` gives each node's function that says most of where its stack is. */
export function poolTimes(recording: Recording, siteOf: Uint32Array): Pool[] {
  const { tree, range, header } = recording;
  const events = stateEvents(recording);
  const [ofThread, ofPool] = [0, 1].map(() => new SiteSums(tree.names.length));

  function timesOf(tracks: Track[]): ThreadTimes {
    const parts = new Float64Array(IDLE + 1);
    for (const track of tracks) {
      const { flags, state, node, weight } = track.rows;
      for (let i = track.start; i < track.end; i++) {
        const time = track.range ? weight[i] * shareWithin(track, i, header.tick) : weight[i];
        const part = flags[i] & Flag.idle ? IDLE : state[i];
        parts[part] += time;
        // One that waits for a CPU still has the stack in which it slept.
        if (part !== IDLE && part !== RUNNABLE && time > 0) ofThread.add(siteOf[node[i]], time);
      }
    }
    for (const fn of ofThread.seen) ofPool.add(fn, ofThread.sums[fn]);
    return { thread: tracks[0].thread, parts: [...parts], work: ofThread.take(), unlike: "" };
  }

  const tracks = events.flatMap((event) =>
    recording.selection(event, { idle: true, follow: false }),
  );
  const poolOf = ({ thread }: Track): string =>
    `${String(header.threads[thread].process)} ${header.threads[thread].pool}`;
  return [...groupBy(tracks, poolOf).values()].flatMap((inPool) => {
    const members = [...groupBy(inPool, ({ thread }) => thread).values()]
      .map(timesOf)
      .filter(({ parts }) => parts.some((part) => part > 0));
    if (members.length >= SMALLEST_POOL && header.events[events[0]].unit === "ns") {
      const length = 1e9 * (range[1] - range[0]);
      markByState(members, length);
      markByCode(members, ofPool.sums, length, tree.names);
    }
    return members.length ? [{ members, work: ofPool.take() }] : [];
  });
}
