// What a gauge adds up to within the range, as userspace/query/readings.cpp has it.

import type { Gauge } from "./payload";
import type { Recording } from "./recording";

const LEAST_LONE_TIME = 10e6;

function unlistedWithin(recording: Recording, gauge: Gauge | undefined): number {
  const [from, to] = recording.openRange;
  const { times = [], starts = [], unlisted = [] } = gauge ?? {};
  return unlisted.reduce((sum, value, i) => {
    const inside = Math.min(times[i], to) - Math.max(starts[i], from);
    return inside > 0 ? sum + (value * inside) / (times[i] - starts[i]) : sum;
  }, 0);
}

/** Spans say when it was, where there are any: a counter is read only once a second. */
export function tally(recording: Recording, gauge: Gauge): number {
  const { process, counts } = gauge;
  if (!counts) return unlistedWithin(recording, gauge);
  const { gauges, spans } = recording.header;
  const unlisted = (name: string): number =>
    unlistedWithin(
      recording,
      gauges.find((other) => other.process === process && other.name === name),
    );
  const listed = recording.spansInRange(
    spans.filter((span) => span.process === process && span.kind === counts.kind),
  );
  const count = listed.length + Math.round(unlisted(counts.count));
  let time = listed.reduce((sum, { duration }) => sum + duration * 1e9, unlisted(counts.time));
  if (count === 0 && time < LEAST_LONE_TIME) time = 0;
  return gauge.name === counts.time ? time : Math.max(count, time > 0 ? 1 : 0);
}
