import { themed } from "./colors";
import { card, type Child, h, prepare } from "./dom";
import { amount, rounded } from "./format";
import { unexplainedGrowth } from "./memory_growth";
import type { Gauge } from "./payload";
import { processLabel, type Recording } from "./recording";

const [WIDTH, HEIGHT] = [230, 44];
const MOST_PLOTS = 48;
const READING_SECONDS = 1;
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
]);

/** A CPU gauge gives the time since its last reading; any other gives a level. */
function readings({ name, times, values }: Gauge): [time: number, value: number][] {
  return times.map((time, i) => {
    const interval = time - (i ? times[i - 1] : Math.max(2 * time - (times.at(1) ?? 2 * time), 0));
    return [time, name.startsWith("cpu.") ? values[i] / 1e9 / (interval || 1) : values[i]];
  });
}

/** These count what happened since the reading before, and leave zeros out. */
function isTally(name: string): boolean {
  return name.startsWith("jvm.") || name === "oom_kills";
}

function format(name: string, value: number): string {
  if (name === "cpu.throttled") return `${rounded(value)} s/s`;
  if (name.startsWith("cpu.")) return `${rounded(value)} cores`;
  if (name.endsWith("_time")) return amount(value, "ns");
  return amount(value, name.startsWith("memory.") ? "bytes" : "count");
}

function plot(gauge: Gauge, recording: Recording): HTMLElement | undefined {
  const [from, to] = recording.range;
  const points = readings(gauge).filter(([time]) => from < time && time <= to);
  const peak = points.reduce((most, [, value]) => Math.max(most, value), 0);
  if (peak === 0) return undefined;
  const canvas = h("canvas", "");
  const context = prepare(canvas, WIDTH, HEIGHT);
  let x = 0;
  context.moveTo(0, HEIGHT);
  for (const [time, value] of points) {
    const y = HEIGHT - (value / peak) * (HEIGHT - 2);
    const since = ((time - READING_SECONDS - from) / (to - from)) * WIDTH;
    if (since > x + 1 && (isTally(gauge.name) || x === 0)) {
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

  const total = points.reduce((sum, [, value]) => sum + value, 0);
  const summary = isTally(gauge.name)
    ? `${format(gauge.name, total)} in all`
    : `mean ${format(gauge.name, total / points.length)} · peak ${format(gauge.name, peak)}`;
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
    .flatMap((gauge) => plot(gauge, recording) ?? []);
  const rest = plots.length - MOST_PLOTS;
  return (
    plots.length > 0 &&
    card(
      "Readings",
      ...unexplainedGrowth(recording),
      h("div", "plots", ...plots.slice(0, MOST_PLOTS)),
      rest > 0 && h("p", "muted", `and ${String(rest)} more: filter by process to see them`),
    )
  );
}
