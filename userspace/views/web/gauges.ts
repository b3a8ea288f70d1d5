import { themed } from "./colors";
import { card, type Child, h, prepare } from "./dom";
import { amount, rounded } from "./format";
import { isOfLedger } from "./memory_ledger";
import type { Gauge } from "./payload";
import { processLabel, type Recording } from "./recording";
import { tally } from "./tally";

const [WIDTH, HEIGHT] = [230, 44];
const MOST_PLOTS = 48;

const TITLES = new Map([
  ["cpu.idle", "Idle CPU"],
  ["cpu.stolen", "Stolen by the hypervisor"],
  ["cpu.outside", "Outside the PID namespace"],
  ["cpu.throttled", "Throttled"],
  ["memory.rss", "Resident memory"],
  ["memory.heap", "Heap, committed"],
  ["memory.heap_used", "Heap, used"],
  ["memory.metaspace", "Metaspace"],
  ["memory.code_cache", "Code cache"],
  ["memory.cgroup", "Cgroup memory"],
  ["memory.cgroup_limit", "Cgroup limit"],
  ["oom_kills", "OOM kills"],
  ["threads", "Threads"],
  ["jvm.gc_pauses", "GC pauses"],
  ["jvm.gc_time", "Time in GC pauses"],
  ["jvm.safepoints", "Safepoints"],
  ["jvm.safepoint_time", "Time at safepoints"],
  ["jvm.compilations", "Compilations"],
  ["jvm.compile_time", "Time compiling"],
  ["jvm.classes_loaded", "Classes loaded"],
  ["jvm.classes_unloaded", "Classes unloaded"],
  ["jvm.threads_started", "Threads started"],
]);

interface Point {
  start: number; // Of the time that it covers.
  time: number;
  value: number;
}

/** A CPU gauge gives the time since its last reading, and is shown as a rate. */
function readings({ name, starts, times, values }: Gauge): Point[] {
  return times.map((time, i) => {
    const start = starts?.[i] ?? (i ? times[i - 1] : time - 1);
    const value = name.startsWith("cpu.") ? values[i] / 1e9 / (time - start || 1) : values[i];
    return { start, time, value };
  });
}

/** These count what happened since the reading before, and leave zeros out. */
function isTally({ name, starts }: Gauge): boolean {
  return starts !== undefined && !name.startsWith("cpu.");
}

function format(name: string, value: number): string {
  if (name === "cpu.throttled") return `${rounded(value)} s/s`;
  if (name.startsWith("cpu.")) return `${rounded(value)} cores`;
  if (name.endsWith("_time")) return amount(value, "ns");
  return amount(value, name.startsWith("memory.") ? "bytes" : "count");
}

function plot(gauge: Gauge, recording: Recording): HTMLElement | undefined {
  const [from, to] = recording.range;
  const points = readings(gauge).filter(({ start, time }) => from < time && start < to);
  const peak = points.reduce((most, { value }) => Math.max(most, value), 0);
  if (peak === 0) return undefined;
  const canvas = h("canvas", "");
  const context = prepare(canvas, WIDTH, HEIGHT);
  let x = 0;
  context.moveTo(0, HEIGHT);
  for (const { start, time, value } of points) {
    const y = HEIGHT - (value / peak) * (HEIGHT - 2);
    const since = ((start - from) / (to - from)) * WIDTH;
    if (since > x + 1 && (isTally(gauge) || x === 0)) {
      context.lineTo(x, HEIGHT);
      context.lineTo((x = since), HEIGHT);
    }
    context.lineTo(x, y);
    context.lineTo((x = ((time - from) / (to - from)) * WIDTH), y);
  }
  context.lineTo(x, HEIGHT);
  context.fillStyle = themed("accent");
  context.globalAlpha = 0.55;
  context.fill();

  const total = points.reduce((sum, { value }) => sum + value, 0);
  const mean = `mean ${format(gauge.name, total / points.length)}`;
  const highest = `peak ${format(gauge.name, peak)}`;
  // A long range keeps only the peaks of a level, and only the sums of a rate.
  const known = !recording.header.summed ? [mean, highest] : gauge.starts ? [mean] : [highest];
  const summary = isTally(gauge)
    ? `${format(gauge.name, tally(recording, gauge))} in all`
    : known.join(" · ");
  const owner = gauge.process !== undefined && recording.header.processes[gauge.process];
  return h(
    "figure",
    "",
    h("b", "", TITLES.get(gauge.name) ?? gauge.name),
    h("div", "muted", owner ? processLabel(owner) : "Machine"),
    canvas,
    h("div", "muted", summary),
  );
}

export function gaugesCard(recording: Recording): Child {
  const plots = recording.header.gauges
    .filter(({ process }) => process === undefined || recording.keepsProcess(process))
    .filter((gauge) => !isOfLedger(gauge))
    .flatMap((gauge) => plot(gauge, recording) ?? []);
  const rest = plots.length - MOST_PLOTS;
  return (
    plots.length > 0 &&
    card(
      "Readings",
      h("div", "plots", ...plots.slice(0, MOST_PLOTS)),
      rest > 0 && h("p", "muted", `and ${String(rest)} more: filter by process to see them`),
    )
  );
}
