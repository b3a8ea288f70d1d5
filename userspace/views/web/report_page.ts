import { kindColor, kindName, KINDS } from "./colors";
import { choice, h, swatch } from "./dom";
import { filterBar } from "./filters";
import { findingCards } from "./findings";
import { FlamePanel, type FlameSource } from "./flame_panel";
import { amount, maybeInlined, percent, plural, seconds } from "./format";
import { functionsPanel } from "./functions_panel";
import { overviewPanel } from "./overview";
import type { Columns, ReportHeader } from "./payload";
import { Recording } from "./recording";
import { Search } from "./search";
import { type Page, showPage } from "./shell";
import { spanKinds, spanTitle } from "./span_kinds";
import { spansPanel } from "./spans_panel";
import { Store } from "./state";
import { timeline } from "./timeline";
import { Kind } from "./tree";

function flameSource(store: Store, recording: Recording): FlameSource {
  const { tree } = recording;
  const rare: number[] = [Kind.label, Kind.cut];
  const listed = KINDS.filter(
    ({ kind }) => kind !== Kind.group && (!rare.includes(kind) || tree.functionKind.includes(kind)),
  );
  const summary = ({ value }: { value: number }): string =>
    `${amount(value, recording.event.unit)} · ${percent(value / recording.weights().total[0])}`;
  return {
    tree,
    weights: () => [recording.weights()],
    colors: () => {
      const palette = KINDS.map((_, kind) => [-1, 0, 1].map((shade) => kindColor(kind, shade)));
      return ({ kind, fn }) => palette[kind][fn % 3];
    },
    legend: () => listed.map(({ kind, name }) => h("span", "", swatch(kindColor(kind)), name)),
    summary,
    explain: (box) => [
      h("div", "", summary(box)),
      ...box.kinds.flatMap((weight, kind) => {
        if (kind === Kind.group) return [];
        const share = weight < box.value ? ` ${percent(weight / box.value)}` : "";
        return h("div", "muted", swatch(kindColor(kind)), kindName(kind) + share);
      }),
      box.maybeInlined > 0 && h("div", "muted", maybeInlined(box.maybeInlined / box.value)),
    ],
    showDetails: (fn) => store.set({ tab: "functions", fn }),
  };
}

function subtitle({ timed, startedAt, from, to, processes, machine }: ReportHeader): string {
  if (!timed) return "";
  const start = new Date(1000 * (startedAt + from));
  const date = start.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
  const counts = [plural(machine.cpus, "CPU"), plural(processes.length, "process")];
  return [date, seconds(to - from), ...counts].join(" · ");
}

export function showReport(header: ReportHeader, columns: Columns): void {
  const { events } = header;
  const store = new Store({
    event: events[header.event].name,
    by: header.reverse ? "callers" : "callees",
  });
  const recording = new Recording(header, columns, store);
  const search = new Search(store, recording.tree);
  const scope = header.timed ? [filterBar(store, recording), timeline(store, recording)] : [];
  const tabs: Page["tabs"] = [
    ["flame", "Flame graph", new FlamePanel(store, flameSource(store, recording), search)],
    ["functions", "Functions", functionsPanel(store, recording, search)],
  ];
  if (header.timed) tabs.push(["overview", "Overview", overviewPanel(store, recording)]);
  for (const kind of spanKinds(header.spans)) {
    tabs.push([`spans.${kind}`, spanTitle(kind), spansPanel(store, recording, kind)]);
  }
  showPage(store, {
    title: header.machine.host || "Profile",
    subtitle: subtitle(header),
    headerControls: choice(
      store,
      "event",
      events.map(({ name }) => [name, name]),
      { zoom: "" },
    ),
    top: [
      findingCards(store, recording),
      ...header.warnings.map((warning) => h("p", "note", warning)),
      scope.length > 0 && h("section", "scope", ...scope.map(({ element }) => element)),
    ],
    tabs,
    search,
    render: () => {
      for (const panel of scope) panel.render();
      search.render(recording.weights());
    },
  });
}
