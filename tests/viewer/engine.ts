// Asks the page's engine what engine_test.cpp asked the C++ one, and compares the answers.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { functionTotals } from "../../userspace/views/web/function_stats";
import { decode } from "../../userspace/views/web/payload";
import { Recording } from "../../userspace/views/web/recording";
import { routeTotals } from "../../userspace/views/web/routes";
import { type State, stateWith } from "../../userspace/views/web/state";
import { percentile } from "../../userspace/views/web/sums";
import { tally } from "../../userspace/views/web/tally";
import { usageByProcess } from "../../userspace/views/web/usage";

type Figures = Record<string, number | undefined>;

interface Case {
  page: string;
  state: Partial<State>;
  figures: Figures;
  skipped: string; // The figures that the command line doesn't give for such a view.
  slack: number; // The page keeps the starts of intervals to the microsecond.
}

async function open({ page, state }: Case): Promise<Recording> {
  const data = /id="data">([^<]*)</.exec(readFileSync(page, "utf8"));
  const [header, columns] = await decode(data?.[1] ?? "");
  assert(header.page === "report");
  return new Recording(header, columns, { state: stateWith(state) });
}

function figuresOf(recording: Recording): Figures {
  const { header, tree } = recording;
  const weights = recording.weights();
  const figures: Figures = { total: weights.total[0], samples: recording.sampleCount() };
  const add = (key: string, value: number): number => (figures[key] = (figures[key] ?? 0) + value);
  if (recording.event.isCpuTime) figures["millicores"] = 1000 * recording.cores(weights.total[0]);
  const { self, total, kind } = functionTotals(weights);
  tree.names.forEach((name, fn) => {
    if (!tree.isFunction(fn) || total[fn] === 0) return;
    figures[`self ${name}`] = self[fn];
    figures[`total ${name}`] = total[fn];
    figures[`kind ${name}`] = kind[fn];
    figures[`kind of owner ${name}`] = recording.code.ofPlatform[fn];
  });
  weights.self.forEach((weight, node) => {
    const names = tree
      .pathTo(node)
      .filter((fn) => tree.isFunction(fn))
      .map((fn) => tree.names[fn]);
    if (weight) add(`stack ${names.join(";")}`, weight);
  });
  // Folding must cost the user's code none of its time, and no stack its leaf.
  const folded = functionTotals(recording.graphWeights());
  tree.names.forEach((name, fn) => {
    figures[`folded away from self ${name}`] = self[fn] - folded.self[fn];
    if (recording.code.own[fn])
      figures[`folded away from total ${name}`] = total[fn] - folded.total[fn];
  });
  for (const { name, lengths, count, time, cpu, waiting } of routeTotals(recording)) {
    const route = {
      count,
      time,
      cpu,
      waiting,
      p50: percentile(lengths, 50),
      p99: percentile(lengths, 99),
    };
    for (const [key, value] of Object.entries(route))
      if (count) figures[`route ${name} ${key}`] = value;
  }
  for (const { process, parts, cut } of usageByProcess(recording, recording.eventId)) {
    const pid = String(header.processes[process].pid);
    parts.forEach((part, i) => (figures[`part ${String(i)} of ${pid}`] = part));
    figures[`cut in ${pid}`] = cut;
  }
  for (const { kind, process, duration } of recording.spansInRange(header.spans)) {
    if (kind === "settings" || !recording.keepsProcess(process)) continue;
    add(`spans ${kind}`, 1);
    add(`time in ${kind}`, duration * 1e9);
  }
  for (const gauge of header.gauges) {
    if (gauge.counts?.kind !== "gc" || !recording.keepsProcess(gauge.process ?? 0)) continue;
    add(gauge.name, tally(recording, gauge));
  }
  return figures;
}

async function main(): Promise<void> {
  const cases = JSON.parse(readFileSync(process.argv[2], "utf8")) as Case[];
  for (const each of cases) {
    const found = figuresOf(await open(each));
    for (const key of new Set([...Object.keys(found), ...Object.keys(each.figures)])) {
      if (each.skipped && new RegExp(each.skipped).test(key)) continue;
      const [page, right] = [found[key] ?? 0, each.figures[key] ?? 0];
      const isCount = /^(samples|kind|cut|spans|jvm.gc_pauses)/.test(key);
      if (Math.abs(page - right) <= (isCount ? 0 : each.slack)) continue;
      const asked = JSON.stringify({ ...each, figures: undefined });
      console.log(`${asked}: ${key} is ${String(page)} on the page, and not ${String(right)}`);
      process.exitCode = 1;
    }
  }
  console.log(`compared ${String(cases.length)} cases`);
}

void main();
