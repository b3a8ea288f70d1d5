// Asks the page's engine what engine_test.cpp asked the C++ one, and compares the answers.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { functionTotals } from "../../userspace/views/web/function_stats";
import { decode } from "../../userspace/views/web/payload";
import { Recording } from "../../userspace/views/web/recording";
import type { Range } from "../../userspace/views/web/state";
import { tally } from "../../userspace/views/web/tally";
import { usageByProcess } from "../../userspace/views/web/usage";

type Figures = Record<string, number | undefined>;

interface Case {
  page: string;
  event: string;
  process: string;
  thread: string;
  range?: Range;
  figures: Figures;
  slack: number; // The page keeps the starts of intervals to the microsecond.
}

async function open({ page, event, process, thread, range }: Case): Promise<Recording> {
  const data = /id="data">([^<]*)</.exec(readFileSync(page, "utf8"));
  const [header, columns] = await decode(data?.[1] ?? "");
  assert(header.page === "report");
  const state = { event, container: "", process, thread, range: range?.join("..") ?? "" };
  return new Recording(header, columns, { state, range: () => range });
}

function figuresOf(recording: Recording): Figures {
  const { header, tree } = recording;
  const weights = recording.weights();
  const figures: Figures = { total: weights.total[0], samples: recording.sampleCount() };
  if (recording.event.isCpuTime) figures["millicores"] = 1000 * recording.cores(weights.total[0]);
  const { self, total, kind } = functionTotals(tree, weights);
  tree.names.forEach((name, fn) => {
    if (!tree.isFunction(fn) || total[fn] === 0) return;
    figures[`self ${name}`] = self[fn];
    figures[`total ${name}`] = total[fn];
    figures[`kind ${name}`] = kind[fn];
  });
  for (const { process, parts, cut } of usageByProcess(recording, recording.eventId)) {
    const pid = String(header.processes[process].pid);
    parts.forEach((part, i) => (figures[`part ${String(i)} of ${pid}`] = part));
    figures[`cut in ${pid}`] = cut;
  }
  const add = (key: string, value: number): number => (figures[key] = (figures[key] ?? 0) + value);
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
