import { themed } from "./colors";
import {
  button,
  card,
  type Child,
  fill,
  h,
  hideTooltip,
  type Panel,
  prepare,
  showTooltip,
  swatch,
} from "./dom";
import { amount, signed } from "./format";
import { escaped } from "./pattern";
import { type Gauge, Quantity } from "./payload";
import { processLabel, type Recording } from "./recording";
import type { Store } from "./state";
import { groupBy, sumOf } from "./sums";
import { AXIS_HEIGHT, drawAxis } from "./time_axis";

const PREFIX = "memory.of.";
const HEIGHT = 300;
const MOST_CHARTS = 6;
const LEAST_CHANGE = 1 << 20;

export function isOfLedger({ name }: Gauge): boolean {
  return name.startsWith(PREFIX) || name === "memory.starting";
}

function bytes(value: number): string {
  return amount(value, "bytes");
}

/** Between two readings, it is on the line from one to the other. */
function levelAt({ times, values }: Gauge, time: number): number {
  let [next, end] = [0, times.length];
  while (next < end) {
    const middle = (next + end) >>> 1;
    if (times[middle] <= time) next = middle + 1;
    else end = middle;
  }
  if (next === 0) return 0;
  if (next === times.length) return values[next - 1];
  const part = (time - times[next - 1]) / (times[next] - times[next - 1]);
  return values[next - 1] + part * (values[next] - values[next - 1]);
}

interface Owner {
  name: string;
  color: string;
  gauge: Gauge;
  first: number; // In the range.
  last: number;
}

/** One process's owners, the largest first. An owner keeps its colour in every range. */
class Ledger {
  readonly owners: Owner[];
  readonly began: number;
  readonly ended: number;

  constructor(
    readonly process: number,
    gauges: Gauge[],
    [from, to]: [number, number],
  ) {
    this.began = Math.min(...gauges.map(({ times }) => times[0]));
    this.ended = Math.max(...gauges.map(({ times }) => times[times.length - 1]));
    const final = ({ values }: Gauge): number => values[values.length - 1];
    // An owner is listed from when it first has memory, so it had none at the reading before.
    const all = gauges.reduce(
      (most, { times }) => (times.length > most.length ? times : most),
      [0],
    );
    const fromZero = (gauge: Gauge): Gauge => {
      const before = all.filter((time) => time < gauge.times[0] && time >= this.began).slice(-1);
      return {
        ...gauge,
        times: [...before, ...gauge.times],
        values: [...before.map(() => 0), ...gauge.values],
      };
    };
    this.owners = gauges
      .map(fromZero)
      .sort((a, b) => final(b) - final(a))
      .map((gauge, i) => ({
        name: gauge.name.slice(PREFIX.length),
        color: `hsl(${String((214 + i * 137) % 360)} 55% ${i % 2 ? "62" : "50"}%)`,
        gauge,
        first: levelAt(gauge, Math.max(from, this.began)),
        last: levelAt(gauge, to),
      }))
      .filter(({ gauge }) => gauge.values.some((value) => value > 0));
  }
}

/** Stacked, with the largest at the bottom. Nothing is drawn for times at which it was not read. */
function chart(recording: Recording, { owners, began, ended }: Ledger, width: number): HTMLElement {
  const [from, to] = recording.range;
  const timeAt = (x: number): number => from + (x / width) * (to - from);
  const xOf = (time: number): number =>
    Math.min(Math.max((time - from) / (to - from), 0), 1) * width;
  // A reading holds for about a second, so a single one still shows.
  const [left, right] = [xOf(began), xOf(ended + 1)];
  const xs = Array.from({ length: Math.ceil((right - left) / 2) + 1 }, (_, i) =>
    Math.min(left + 2 * i, right),
  );
  const level = (gauge: Gauge, x: number): number => levelAt(gauge, Math.max(timeAt(x), began));
  const tops = xs.map((x) => sumOf(owners, ({ gauge }) => level(gauge, x)));
  const peak = Math.max(...tops, 1);
  const canvas = h("canvas", { ariaLabel: "Owners of resident memory" });
  const context = prepare(canvas, width, HEIGHT + AXIS_HEIGHT);
  for (const { gauge, color } of [...owners].reverse()) {
    context.beginPath();
    context.moveTo(left, HEIGHT);
    xs.forEach((x, i) => {
      context.lineTo(x, HEIGHT * (1 - tops[i] / peak));
      tops[i] -= level(gauge, x);
    });
    context.lineTo(right, HEIGHT);
    context.fillStyle = color;
    context.fill();
  }
  context.fillStyle = themed("ink");
  for (const share of [1, 0.5]) {
    context.fillRect(0, HEIGHT * (1 - share), 6, 1);
    context.fillText(bytes(share * peak), 8, HEIGHT * (1 - share) + 7);
  }
  drawAxis(context, recording, [from, to], width, HEIGHT);
  canvas.onmouseleave = hideTooltip;
  canvas.onmousemove = (event) => {
    const x = event.offsetX;
    let height = (1 - event.offsetY / HEIGHT) * peak;
    const owner =
      x >= left && x <= right && owners.find(({ gauge }) => (height -= level(gauge, x)) < 0);
    if (owner)
      showTooltip(
        event,
        h("b", "", owner.name),
        h("div", "", `${bytes(level(owner.gauge, x))} at ${recording.moment(timeAt(x))}`),
      );
    else hideTooltip();
  };
  return canvas;
}

function ownerTable(store: Store, recording: Recording, { owners, process }: Ledger): HTMLElement {
  const { header, recordedTree } = recording;
  const rss = recording.eventOf(Quantity.resident);
  const row = (label: Child[], first: number, last: number): HTMLElement => {
    const change =
      Math.abs(last - first) >= LEAST_CHANGE
        ? h("b", last > first ? "grew" : "shrank", signed(last - first, bytes))
        : h("span", "muted", "–");
    return h(
      "tr",
      "",
      h("td", "text", ...label),
      h("td", "", bytes(first)),
      h("td", "", bytes(last)),
      h("td", "", change),
    );
  };
  const label = ({ name, color }: Owner): Child[] => {
    if (rss < 0 || recordedTree.find(`[${name}]`) < 0) return [swatch(color), name];
    const view = {
      tab: "flame",
      event: header.events[rss].name,
      process: processLabel(header.processes[process]),
      zoom: "",
    };
    const link = button(
      name,
      () => store.set({ ...view, include: `^${escaped(`[${name}]`)}$` }),
      "link",
    );
    link.title = "Show the stacks that made it resident";
    return [swatch(color), link];
  };
  const heads = ["At the start", "At the end", "Change"].map((title) => h("th", "", title));
  return h(
    "table",
    "",
    h("thead", "", h("tr", "", h("th", "text", "Owner"), ...heads)),
    h("tbody", "", ...owners.map((owner) => row(label(owner), owner.first, owner.last))),
    h(
      "tfoot",
      "",
      row(
        ["In all"],
        sumOf(owners, ({ first }) => first),
        sumOf(owners, ({ last }) => last),
      ),
    ),
  );
}

/** The owners of the largest processes' resident memory. */
export function memoryPanel(store: Store, recording: Recording): Panel {
  const element = h("div", "overview");

  function render(): void {
    const { gauges, processes } = recording.header;
    const size = ({ owners }: Ledger): number => sumOf(owners, ({ last }) => last);
    const ledgers = [
      ...groupBy(
        gauges.filter(({ name }) => name.startsWith(PREFIX)),
        ({ process }) => process ?? 0,
      ),
    ]
      .filter(([process]) => recording.keepsProcess(process))
      .map(([process, owners]) => new Ledger(process, owners, recording.range))
      .sort((a, b) => size(b) - size(a));
    const width = Math.max(element.clientWidth - 560, 360);
    const cards = ledgers
      .slice(0, MOST_CHARTS)
      .map((ledger) =>
        card(
          "Owners of resident memory",
          h("b", "", processLabel(processes[ledger.process])),
          h("div", "ledger", chart(recording, ledger, width), ownerTable(store, recording, ledger)),
        ),
      );
    const rest = ledgers.length - cards.length;
    fill(
      element,
      ...cards,
      rest > 0 && h("p", "muted", `and ${String(rest)} more: filter by process to see them`),
      cards.length === 0 && h("p", "empty", "Only JVMs have a ledger, and the filters keep none."),
    );
  }

  return { element, render };
}
