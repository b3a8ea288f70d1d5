import { CallTree } from "./call_tree";
import { criticalPathsPanel } from "./critical_paths";
import { choice, h, type Panel } from "./dom";
import { filterBar } from "./filters";
import { Findings } from "./findings";
import { FlamePanel } from "./flame_panel";
import { plural, seconds } from "./format";
import { flameSource } from "./frame_styles";
import { functionsPanel } from "./functions_panel";
import { foldSwitch } from "./graph";
import { reportTests } from "./link_check";
import { isOfLedger, memoryPanel } from "./memory_ledger";
import { overviewPanel } from "./overview";
import { ownMethods } from "./own_methods";
import type { Columns, ReportHeader } from "./payload";
import { Recording } from "./recording";
import { requestsPanel } from "./requests_panel";
import { Search } from "./search";
import { type Page, showPage } from "./shell";
import { spanKinds, spanTitle } from "./span_kinds";
import { spansPanel } from "./spans_panel";
import { StackChart } from "./stack_chart";
import { Store } from "./state";
import { threadsPanel } from "./threads_panel";
import { timeline } from "./timeline";

function subtitle({ timed, startedAt, from, to, processes, machine }: ReportHeader): string {
  if (!timed) return "";
  const start = new Date(1000 * (startedAt + from));
  const date = start.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long" });
  const counts = [
    machine.cpus && plural(machine.cpus, "CPU"),
    processes.some(({ pid }) => pid !== 0) && plural(processes.length, "process"),
  ];
  return [startedAt && date, seconds(to - from), ...counts].filter(Boolean).join(" · ");
}

function tabsOf(store: Store, recording: Recording, search: Search): Page["tabs"] {
  const { header } = recording;
  const source = flameSource(store, recording);
  const flame = new FlamePanel(store, source, search);
  const folding = (): HTMLElement =>
    foldSwitch(store, flame.graph, () => recording.folded !== undefined);
  const own = ownMethods(store, recording);
  flame.tools.lastElementChild?.before(folding());
  flame.tools.append(own.element);
  const graph: Panel = {
    element: flame.element,
    render: () => {
      own.render();
      flame.render();
    },
    nextMatch: (step) => flame.nextMatch(step),
  };
  const tabs: Page["tabs"] = [
    ["flame", "Flame graph", graph],
    ["tree", "Call tree", new CallTree(store, recording, source, search)],
    ["functions", "Functions", functionsPanel(store, recording, search)],
  ];
  if (!header.timed) return tabs;
  tabs.push(
    ["threads", "Threads", threadsPanel(store, recording, search)],
    ["chart", "Stack chart", new StackChart(store, recording, source, search, folding())],
  );
  if (header.events.some(({ follows }) => follows))
    tabs.push(["paths", "Critical paths", criticalPathsPanel(store, recording, search)]);
  const kinds = spanKinds(header.spans);
  if (kinds.includes("request") || header.routes.length > 1)
    tabs.push(["spans.request", "Requests", requestsPanel(store, recording, search)]);
  for (const kind of kinds.filter((each) => each !== "request")) {
    tabs.push([`spans.${kind}`, spanTitle(kind), spansPanel(store, recording, search, kind)]);
  }
  if (header.gauges.some(isOfLedger))
    tabs.push(["memory", "Memory", memoryPanel(store, recording)]);
  tabs.push(["overview", "Overview", overviewPanel(store, recording)]);
  return tabs;
}

export function showReport(header: ReportHeader, columns: Columns): void {
  const { events } = header;
  const store = new Store({
    event: events[header.event].name,
    by: header.reverse ? "callers" : "callees",
  });
  const recording = new Recording(header, columns, store);
  const search = new Search(store, recording.recordedTree);
  const scope = [filterBar(store, recording)];
  if (header.timed) scope.push(timeline(store, recording));
  const tabs = tabsOf(store, recording, search);
  const findings = new Findings(
    store,
    recording,
    tabs.map(([key]) => key),
  );
  if (header.findings.length) tabs.push(["findings", "Findings", findings]);
  showPage(store, {
    title: header.machine.host || "Profile",
    subtitle: subtitle(header),
    headerControls: choice(
      store,
      "event",
      events.map(({ name }) => [name, name]),
      { zoom: "" },
    ),
    top: [findings.headline, ...header.warnings.map((warning) => h("p", "note", warning))],
    scope: scope.map(({ element }) => element),
    tabs,
    search,
    linkTests: reportTests(recording),
    render: () => {
      for (const panel of scope) panel.render();
      search.render(recording.weights());
    },
  });
}
