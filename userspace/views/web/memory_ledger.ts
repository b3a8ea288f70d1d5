import { type Child, h, prepare } from "./dom";
import { amount, signed } from "./format";
import type { Gauge } from "./payload";
import { processLabel, type Recording } from "./recording";

const PREFIX = "memory.of.";
const [WIDTH, HEIGHT] = [484, 140];
const MOST_CHARTS = 6;

export function isOfLedger({ name }: Gauge): boolean {
  return name.startsWith(PREFIX) || name === "memory.starting";
}

/** Between two readings, it is on the line from one to the other. */
function levelAt({ times, values }: Gauge, time: number): number {
  const next = times.findIndex((each) => each > time);
  if (next <= 0) return values.at(next) ?? 0;
  const part = (time - times[next - 1]) / (times[next] - times[next - 1]);
  return values[next - 1] + part * (values[next] - values[next - 1]);
}

function ownerColor(index: number): string {
  return `hsl(${String((214 + index * 137) % 360)} 55% ${index % 2 ? "62" : "50"}%)`;
}

function chart(recording: Recording, process: number, owners: Gauge[]): HTMLElement {
  const [from, to] = recording.range;
  const xs = Array.from({ length: WIDTH / 4 + 1 }, (_, i) => i * 4);
  const began = Math.min(...owners.map(({ times }) => times[0]));
  const bands = owners
    .map((gauge) => ({
      name: gauge.name.slice(PREFIX.length),
      levels: xs.map((x) => {
        const time = Math.max(from + (x / WIDTH) * (to - from), began);
        return time < gauge.times[0] ? 0 : levelAt(gauge, time);
      }),
    }))
    .map((band) => ({ ...band, last: band.levels[xs.length - 1] }))
    .sort((a, b) => b.last - a.last);
  const tops = xs.map((_, i) => bands.reduce((sum, { levels }) => sum + levels[i], 0));
  const peak = Math.max(...tops, 1);
  const canvas = h("canvas", "");
  const context = prepare(canvas, WIDTH, HEIGHT);
  const legend = bands.map(({ name, levels, last }, index) => {
    context.beginPath();
    context.moveTo(0, HEIGHT);
    xs.forEach((x, i) => {
      context.lineTo(x, HEIGHT * (1 - tops[i] / peak));
      tops[i] -= levels[i];
    });
    context.lineTo(WIDTH, HEIGHT);
    const swatch = h("span", "", "■ ");
    swatch.style.color = context.fillStyle = ownerColor(index);
    context.fill();
    const change = last - levels[0];
    const growth = `, ${signed(change, (bytes) => amount(bytes, "bytes"))}`;
    const text = `${name}: ${amount(last, "bytes")}${Math.abs(change) >= 1 << 20 ? growth : ""}`;
    return h("div", "owner", swatch, text);
  });
  return h(
    "figure",
    "ledger",
    h("b", "", "Owners of resident memory"),
    h(
      "div",
      "muted",
      `${processLabel(recording.header.processes[process])} · peak ${amount(peak, "bytes")}`,
    ),
    canvas,
    h("div", "owners", ...legend),
  );
}

/** The largest processes' ledgers, stacked. */
export function ledgerCharts(recording: Recording): Child[] {
  const byProcess = new Map<number, Gauge[]>();
  for (const gauge of recording.header.gauges) {
    const { name, process } = gauge;
    if (!name.startsWith(PREFIX) || process === undefined) continue;
    if (recording.keepsProcess(process))
      byProcess.set(process, [...(byProcess.get(process) ?? []), gauge]);
  }
  const size = (owners: Gauge[]): number =>
    owners.reduce((sum, { values }) => sum + (values.at(-1) ?? 0), 0);
  return [...byProcess]
    .sort((a, b) => size(b[1]) - size(a[1]))
    .slice(0, MOST_CHARTS)
    .map(([process, owners]) => chart(recording, process, owners));
}
