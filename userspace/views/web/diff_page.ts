import { changeColor } from "./colors";
import { type Child, choice, h, type Panel, swatch } from "./dom";
import type { Box, Layout } from "./flame_layout";
import { FlamePanel, type FlameSource } from "./flame_panel";
import { amount, percent, plural, rounded, seconds, signed } from "./format";
import type { Columns, DiffHeader, DiffSide } from "./payload";
import { Search } from "./search";
import { showPage } from "./shell";
import { Store } from "./state";
import { type Column, Table } from "./table";
import { Tree, type Weights } from "./tree";

/** The self or the total values of the ranked functions. */
interface Changes {
  before: Float64Array;
  after: Float64Array;
  rateSignificant: Uint32Array;
  shareSignificant: Uint32Array;
}

/** A way to compare the sides: by what they use per second, or by share of their own total. */
interface Measure {
  before: number; // Turns a value into the measure.
  after: number;
  format: (value: number) => string;
  formatChange: (value: number) => string;
}

class Comparison {
  readonly tree: Tree;
  readonly before: Weights;
  readonly after: Weights;
  readonly ranked: Uint32Array;
  readonly self: Changes;
  readonly total: Changes;
  readonly rate: Measure;
  readonly share: Measure;

  constructor(
    readonly header: DiffHeader,
    columns: Columns,
  ) {
    this.tree = new Tree(header.functions, header.places, columns);
    const nodes = columns.ids();
    const side = (): Weights => {
      const self = new Float64Array(this.tree.size);
      columns.weights().forEach((weight, i) => (self[nodes[i]] += weight));
      return this.tree.weigh(self);
    };
    const changes = (): Changes => ({
      before: columns.weights(),
      after: columns.weights(),
      rateSignificant: columns.ids(),
      shareSignificant: columns.ids(),
    });
    this.before = side();
    this.after = side();
    this.ranked = columns.ids();
    this.self = changes();
    this.total = changes();

    const format = (value: number): string => formatRate(value, header.unit);
    this.rate = {
      before: header.before.rate,
      after: header.after.rate,
      format,
      formatChange: format,
    };
    this.share = {
      before: 1 / (this.before.total[0] || 1),
      after: 1 / (this.after.total[0] || 1),
      format: percent,
      formatChange: (value) => `${(100 * value).toFixed(1)} points`,
    };
  }
}

function formatRate(value: number, unit: string): string {
  if (unit === "cores" || unit === "threads") return `${value.toFixed(value < 10 ? 3 : 1)} ${unit}`;
  if (unit === "bytes/s") return `${amount(value, "bytes")}/s`;
  return unit.endsWith("/s") ? `${rounded(value)}/s` : amount(value, unit);
}

function change(measure: Measure, before: number, after: number): number {
  return after * measure.after - before * measure.before;
}

function describe(measure: Measure, before: number, after: number): string {
  const values = [before * measure.before, after * measure.after].map(measure.format).join(" → ");
  return `${values} (${signed(change(measure, before, after), measure.formatChange)})`;
}

function changeFlame(store: Store, comparison: Comparison): FlameSource {
  const { tree, before, after, rate, share } = comparison;
  const measure = (): Measure => (store.state.compare === "share" ? share : rate);
  const sides = ({ value, other }: Box): [before: number, after: number] =>
    store.state.width === "before" ? [value, other] : [other, value];
  const rateName = comparison.header.unit === "cores" ? "Cores" : "Amount";
  return {
    tree,
    controls: [
      choice(store, "width", [
        ["before", "Before", "Widths from before: shows what has gone"],
        ["after", "After", "Widths from after: shows what is new"],
      ]),
      choice(store, "compare", [
        ["amount", rateName, "Colour by the change in what is used"],
        ["share", "Share", "Colour by the change in share of the whole"],
      ]),
    ],
    weights: () => (store.state.width === "before" ? [before, after] : [after, before]),
    colors: ({ rows, zoomed }: Layout) => {
      const by = measure();
      const size = (box: Box): number => Math.abs(change(by, ...sides(box)));
      // The floor keeps two runs that hardly differ pale.
      const floor = 0.05 * Math.max(sides(zoomed)[0] * by.before, sides(zoomed)[1] * by.after);
      const largest = rows
        .slice(zoomed.depth)
        .flat()
        .reduce((most, box) => Math.max(most, size(box)), floor);
      return (box) => changeColor(Math.round((20 * change(by, ...sides(box))) / largest) / 20);
    },
    legend: () => {
      const key = (value: number, label: string): Child =>
        h("span", "", swatch(changeColor(value)), label);
      return [key(-1, "Less than before"), key(0, "The same"), key(1, "More than before")];
    },
    summary: (box) => describe(measure(), ...sides(box)),
    explain: (box) => [rate, share].map((by) => h("div", "", describe(by, ...sides(box)))),
  };
}

function rankedTable(store: Store, comparison: Comparison, search: Search): Panel {
  const { tree, ranked, self, total, rate, share } = comparison;
  const name = (row: number): string => tree.names[ranked[row]];
  const value = (title: string, side: "before" | "after"): Column<number> => ({
    title,
    key: (row) => self[side][row],
    cell: (row) => [
      self[side][row] ? rate.format(self[side][row] * rate[side]) : h("span", "muted", "–"),
    ],
  });
  const delta = (title: string, by: Measure, values: Changes): Column<number> => {
    const key = (row: number): number => change(by, values.before[row], values.after[row]);
    const cell = (row: number): Child[] => {
      if (Math.abs(key(row)) < 1e-9) return [h("span", "muted", "–")];
      const text = signed(key(row), by.formatChange);
      const significant = (by === rate ? values.rateSignificant : values.shareSignificant)[row];
      if (significant) return [h("b", key(row) > 0 ? "grew" : "shrank", text)];
      return [h("span", { className: "muted", title: "Within sampling noise" }, `~ ${text}`)];
    };
    return { title, key, cell };
  };
  const columns: Column<number>[] = [
    { title: "Rank", key: (row) => -row, cell: (row) => [h("span", "muted", String(row + 1))] },
    {
      title: "Function",
      text: true,
      key: name,
      cell: (row) => [h("span", { title: name(row) }, name(row))],
    },
    value("Self before", "before"),
    value("Self after", "after"),
    delta("Self change", rate, self),
    delta("Self share", share, self),
    delta("Total change", rate, total),
    delta("Total share", share, total),
  ];
  const table = new Table<number>(store);
  const render = (): void => {
    const matches = search.matches();
    const rows = [...ranked.keys()].filter((row) => matches?.[ranked[row]] !== 0);
    const pick = (row: number): void =>
      store.set({ tab: "flame", focus: name(row), by: "callers", zoom: "" });
    table.render({ columns, rows, sortedBy: "Rank", pick });
    table.element.append(
      h("p", "empty", "~ marks a change within sampling noise. A row opens its callers."),
    );
  };
  return { element: table.element, render };
}

function figures({ header, before, after, rate, tree, ranked, self }: Comparison): HTMLElement {
  const figure = (title: string, value: HTMLElement, detail: string): HTMLElement =>
    h("div", "figure", h("div", "muted", title), value, h("div", "muted", detail));
  const side = (
    title: string,
    { label, seconds: length, samples, rate: scale }: DiffSide,
    weights: Weights,
  ): HTMLElement => {
    const detail = [label, length > 0 && seconds(length), plural(samples, "sample")].filter(
      Boolean,
    );
    return figure(title, h("b", "", rate.format(weights.total[0] * scale)), detail.join(" · "));
  };
  const verdict = (difference: number, significant: boolean, text: string): HTMLElement =>
    h("b", significant ? (difference > 0 ? "grew" : "shrank") : "", text);

  const overall = change(rate, before.total[0], after.total[0]);
  const relative = before.total[0]
    ? signed(overall / (before.total[0] * rate.before), percent)
    : "New";
  const noise = header.significant ? "beyond sampling noise" : "within sampling noise";
  const first = change(rate, self.before[0], self.after[0]);
  const anyChanged = self.rateSignificant[0] === 1 || self.shareSignificant[0] === 1;
  return h(
    "section",
    { className: "figures", ariaLabel: "Summary" },
    side("Before", header.before, before),
    side("After", header.after, after),
    figure(
      "Change",
      verdict(overall, header.significant, relative),
      `${signed(overall, rate.format)}, ${noise}`,
    ),
    anyChanged
      ? figure(
          "Largest change",
          verdict(first, true, signed(first, rate.format)),
          tree.names[ranked[0]],
        )
      : figure("Largest change", h("b", "", "None"), "No function changed beyond sampling noise"),
  );
}

export function showDiff(header: DiffHeader, columns: Columns): void {
  const store = new Store({});
  const comparison = new Comparison(header, columns);
  const search = new Search(store, comparison.tree);
  const flame = changeFlame(store, comparison);
  showPage(store, {
    title: `${header.before.label} → ${header.after.label}`,
    subtitle: header.event,
    top: [figures(comparison), ...header.changes.map((text) => h("p", "note", text))],
    tabs: [
      ["flame", "Flame graph", new FlamePanel(store, flame, search)],
      ["functions", "Functions", rankedTable(store, comparison, search)],
    ],
    search,
    render: () => search.render(flame.weights()[0]),
  });
}
