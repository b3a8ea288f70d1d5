import { button, type Child, h, type Panel } from "./dom";
import { plural } from "./format";
import type { Finding } from "./payload";
import { processLabel, type Recording, threadLabel } from "./recording";
import { spanTitle } from "./span_kinds";
import { viewOfTime } from "./spans_panel";
import type { State, Store } from "./state";
import { addTo, largestFirst } from "./sums";

/** Rules whose evidence is on a tab of its own. */
const TABS = new Map([
  ["memory-growth", ["memory", "Show the memory"]],
  ["out-of-memory", ["memory", "Show the memory"]],
  ["unread-requests", ["spans.request", "Show the requests"]],
  ["thread-churn", ["threads", "Show the threads"]],
]);

/** The filters that keep a finding's process and threads. */
function ownerOf({ event, pid, tid, threads }: Finding, recording: Recording): Partial<State> {
  const { header } = recording;
  let thread = threads && `/${threads}/`;
  // After an exec a pid has several programs: the finding is about the busiest.
  const samples = new Map(
    header.processes
      .filter((each) => pid && each.pid === pid)
      .map((each) => [processLabel(each), 0]),
  );
  const id = header.events.findIndex(({ name }) => name === event);
  for (const track of id < 0 ? [] : recording.unfilteredTracks(id)) {
    const each = header.threads[track.thread];
    const process = header.processes[each.process];
    if (!pid || process.pid !== pid) continue;
    addTo(samples, processLabel(process), track.end - track.start);
    if (tid && each.tid === tid) thread = threadLabel(each);
  }
  return { ...(id < 0 ? {} : { event }), thread, process: largestFirst(samples).at(0)?.[0] ?? "" };
}

/** Never empty. The most telling comes first. */
function evidenceOf(
  finding: Finding,
  recording: Recording,
  tabs: string[],
): [label: string, Partial<State>][] {
  const { rule, frames, spanKind, time, follows, hasStacks, state } = finding;
  const owner = ownerOf(finding, recording);
  const stacks = { ...owner, include: frames, state: String(state ?? ""), idle: "1" };
  const [tab, label] = TABS.get(rule) ?? [
    `spans.${spanKind}`,
    `Show the ${spanTitle(spanKind).replace(/^\w(?=[a-z])/, (first) => first.toLowerCase())}`,
  ];
  const views: [string, Partial<State>][] = [];
  if (tabs.includes(tab))
    views.push([label, { process: owner.process, tab, lanes: spanKind && "1" }]);
  if (hasStacks && (frames || !time)) views.push(["Show stacks", { ...stacks, search: frames }]);
  if (time) views.push(["Show that time", { ...owner, ...viewOfTime(time), lanes: "1" }]);
  if (follows && tabs.includes("paths"))
    views.push(["Show critical paths", { ...stacks, tab: "paths" }]);
  return views.length
    ? views
    : [["Show the overview", { process: owner.process, tab: "overview" }]];
}

export class Findings implements Panel {
  readonly element: HTMLElement;
  /** The first, in one line. */
  readonly headline: Child;

  constructor(store: Store, recording: Recording, tabs: string[]) {
    const { findings } = recording.header;
    const links = (finding: Finding): HTMLElement[] =>
      evidenceOf(finding, recording, tabs).map(([label, view]) =>
        h("a", { href: store.link(view) }, label),
      );
    const cards = findings.map((finding) =>
      h(
        "article",
        "finding",
        h("div", "title", h("h2", "", finding.title), ...links(finding)),
        h("p", "", finding.evidence),
        finding.site !== "" && h("p", "", "At ", h("code", "", finding.site)),
        h("p", "muted", finding.advice),
      ),
    );
    this.element = h("section", { className: "findings", ariaLabel: "Findings" }, ...cards);
    const first = findings.at(0);
    this.headline =
      first &&
      h(
        "div",
        "headline",
        h("b", "", first.title),
        h("span", { className: "muted", title: first.evidence }, first.evidence),
        links(first)[0],
        button(
          findings.length > 1 ? `All ${plural(findings.length, "finding")}` : "Read it",
          () => store.set({ tab: "findings" }),
          "link",
        ),
      );
  }

  render(): void {
    // They are about the whole report, whatever the filters say.
  }
}
