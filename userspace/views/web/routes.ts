// What the requests of each route took, as userspace/query/route_table.cpp has it.

import { Quantity } from "./payload";
import type { Recording } from "./recording";
import { Flag, type Rows } from "./samples";

export interface Route {
  name: string;
  process: number;
  count: number;
  time: number;
  lengths: number[]; // Of each whole request, in nanoseconds.
  cpu: number;
  waiting: number;
  allocated: number;
}

export function routeTotals(recording: Recording): Route[] {
  const { header } = recording;
  const routes = new Map<number, Route>();
  const visit = (
    event: number,
    add: (route: Route, rows: Rows, i: number, weight: number, samples: number) => void,
  ): void => {
    for (const track of event < 0
      ? []
      : recording.selection(event, { idle: true, follow: false })) {
      const { process } = header.threads[track.thread];
      recording.forEach(track, (i, weight, samples) => {
        const id = track.rows.route[i];
        if (id === 0) return;
        const key = id * header.processes.length + process;
        const route = routes.get(key) ?? {
          name: header.routes[id],
          process,
          count: 0,
          time: 0,
          lengths: [],
          cpu: 0,
          waiting: 0,
          allocated: 0,
        };
        routes.set(key, route);
        add(route, track.rows, i, weight, samples);
      });
    }
  };
  visit(recording.eventOf(Quantity.request), (route, rows, i, weight, samples) => {
    route.count += samples;
    if (!header.counted) route.time += weight;
    if (!header.summed) route.lengths.push(1e9 * rows.duration[i]);
  });
  if (header.counted) return [...routes.values()];
  visit(recording.eventOf(Quantity.cpu, Quantity.wall), (route, rows, i, weight) => {
    if (rows.state[i] === 0) route.cpu += weight;
  });
  visit(recording.eventOf(Quantity.wall, Quantity.offCpu), (route, rows, i, weight) => {
    if (rows.state[i] !== 0 && !(rows.flags[i] & Flag.delegated)) route.waiting += weight;
  });
  visit(
    recording.eventOf(Quantity.allocated),
    (route, _, __, weight) => (route.allocated += weight),
  );
  return [...routes.values()];
}
