import { type Child, h } from "./dom";
import type { Finding } from "./payload";
import { addTo, largestFirst, processLabel, type Recording, threadLabel } from "./recording";
import type { State, Store } from "./state";

/** The view that shows a finding's stacks. */
function viewOf(
  { event, pid, tid, threads, frames }: Finding,
  recording: Recording,
): Partial<State> {
  const { header } = recording;
  const view = { event, process: "", thread: threads && `/${threads}/`, search: frames };
  // After an exec a pid has several programs: the finding is about the busiest.
  const samples = new Map<string, number>();
  for (const track of recording.unfilteredTracks(
    header.events.findIndex(({ name }) => name === event),
  )) {
    const thread = header.threads[track.thread];
    const process = header.processes[thread.process];
    if (!pid || process.pid !== pid) continue;
    addTo(samples, processLabel(process), track.end - track.start);
    if (tid && thread.tid === tid) view.thread = threadLabel(thread);
  }
  return { ...view, process: largestFirst(samples).at(0)?.[0] ?? "" };
}

export function findingCards(store: Store, recording: Recording): Child {
  const cards = recording.header.findings.map((finding) => {
    const link = h("a", { href: store.link(viewOf(finding, recording)) }, "Show stacks");
    return h(
      "article",
      "finding",
      h("div", "title", h("h2", "", finding.title), link),
      h("p", "", finding.evidence, " ", h("span", "muted", finding.advice)),
    );
  });
  return (
    cards.length > 0 && h("section", { className: "findings", ariaLabel: "Findings" }, ...cards)
  );
}
