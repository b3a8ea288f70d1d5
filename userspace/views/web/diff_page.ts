import { changeColor } from "./colors";
import { change, type Changes, Comparison, describe, type Measure } from "./diff_comparison";
import { button, type Child, choice, h, type Panel, swatch } from "./dom";
import type { Box, Layout } from "./flame_layout";
import { FlamePanel, type FlameSource } from "./flame_panel";
import { percent, plural, seconds, signed } from "./format";
import type { Columns, DiffCause, DiffHeader, DiffSide } from "./payload";
import { Search } from "./search";
import { showPage } from "./shell";
import { Store } from "./state";
import { type Column, Table } from "./table";
import type { Weights } from "./tree";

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
      // The floor keeps two runs pale that differ only by noise.
      const { significant, causes } = comparison.header;
      const least = significant || causes.length > 0 ? 0.05 : 1;
      const floor = least * Math.max(sides(zoomed)[0] * by.before, sides(zoomed)[1] * by.after);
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
      return [h("span", { className: "muted", title: "Within noise" }, `~ ${text}`)];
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
    const pick = (row: number): void => store.set(comparison.stacksOf(name(row), "callers"));
    table.render({ columns, rows, sortedBy: "Rank", pick });
    table.element.append(
      h("p", "empty", "~ marks a change within noise. A row opens its callers."),
    );
  };
  return { element: table.element, render };
}

function relative({ rate }: Comparison, { before, after }: DiffCause): string {
  if (before === 0 || after === 0) return before === 0 ? "new" : "gone";
  return signed(change(rate, before, after) / (before * rate.before), percent);
}

function causesTable(store: Store, comparison: Comparison): Panel {
  const { rate, header } = comparison;
  const difference = (row: DiffCause): number => change(rate, row.before, row.after);
  const value = (title: string, side: "before" | "after"): Column<DiffCause> => ({
    title,
    key: (row) => row[side],
    cell: (row) => [rate.format(row[side] * rate[side])],
  });
  const columns: Column<DiffCause>[] = [
    {
      title: "Function",
      text: true,
      key: (row) => row.name,
      cell: ({ name, callee, caller }) => [
        h("span", { title: name }, name),
        h("span", "muted", caller ? ` under ${caller}` : callee && ` in ${callee}`),
      ],
    },
    value("Before", "before"),
    value("After", "after"),
    {
      title: "Change",
      key: (row) => Math.abs(difference(row)),
      cell: (row) => [
        h("b", difference(row) > 0 ? "grew" : "shrank", signed(difference(row), rate.format)),
      ],
    },
    {
      title: "Of itself",
      key: (row) => row.after / (row.before || 1),
      cell: (row) => [relative(comparison, row)],
    },
  ];
  const table = new Table<DiffCause>(store);
  const render = (): void => {
    const pick = (row: DiffCause): void => store.set(comparison.stacksOf(row.name, "callees"));
    table.render({ columns, rows: header.causes, sortedBy: "Change", pick });
    table.element.append(
      h("p", "empty", "No row includes another's samples. A row opens what it calls."),
    );
  };
  return { element: table.element, render };
}

function figures(store: Store, comparison: Comparison): HTMLElement {
  const { header, before, after, rate } = comparison;
  const figure = (title: string, value: HTMLElement, ...detail: Child[]): HTMLElement =>
    h("div", "figure", h("div", "muted", title), value, h("div", "muted", ...detail));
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
  const largest = (cause: DiffCause): HTMLElement => {
    const difference = change(rate, cause.before, cause.after);
    return figure(
      "Largest change",
      verdict(difference, true, signed(difference, rate.format)),
      button(cause.name, () => store.set(comparison.stacksOf(cause.name, "callees"))),
      ` ${relative(comparison, cause)}`,
    );
  };
  return h(
    "section",
    { className: "figures", ariaLabel: "Summary" },
    side("Before", header.before, before),
    side("After", header.after, after),
    figure(
      "Change",
      verdict(overall, header.significant, header.figure.replace("-", "−")),
      header.remark,
    ),
    header.causes.length > 0
      ? largest(header.causes[0])
      : figure("Largest change", h("b", "", "None"), "No function's change is beyond noise"),
  );
}

export function showDiff(header: DiffHeader, columns: Columns): void {
  const store = new Store({ by: header.reverse ? "callers" : "callees" });
  const comparison = new Comparison(header, columns);
  const search = new Search(store, comparison.tree);
  const flame = changeFlame(store, comparison);
  const causes: [string, string, Panel][] = [
    ["causes", "What changed", causesTable(store, comparison)],
  ];
  showPage(store, {
    title: `${header.before.label} → ${header.after.label}`,
    subtitle: header.basis,
    top: [figures(store, comparison), ...header.changes.map((text) => h("p", "note", text))],
    tabs: [
      ["flame", "Flame graph", new FlamePanel(store, flame, search)],
      ...(header.causes.length > 0 ? causes : []),
      ["functions", "Functions", rankedTable(store, comparison, search)],
    ],
    search,
    render: () => search.render(flame.weights()[0]),
  });
}
