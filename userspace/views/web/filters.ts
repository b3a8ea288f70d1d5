import { chip, fill, h, type Panel } from "./dom";
import { amount, percent, plural, rounded } from "./format";
import { addTo, largestFirst, processLabel, type Recording, threadLabel } from "./recording";
import { Memo, type State, type Store } from "./state";

const MOST_OPTIONS = 500; // Browsers are slow to build longer lists.

interface Candidate {
  name: string;
  label: string;
  weight: number;
}

/** Busiest first. A name that several share is an option too, and stands for them all. */
function options(candidates: Candidate[]): HTMLOptionElement[] {
  const sums = new Map<string, number>();
  const members = new Map<string, Set<string>>();
  for (const { name, label } of candidates) {
    members.set(name, (members.get(name) ?? new Set<string>()).add(label));
  }
  const shared = (name: string): number => members.get(name)?.size ?? 0;
  let total = 0;
  for (const { name, label, weight } of candidates) {
    if (shared(name) > 1) addTo(sums, name, weight);
    if (label) addTo(sums, label, weight);
    total += weight;
  }
  return largestFirst(sums)
    .slice(0, MOST_OPTIONS)
    .map(([value, weight]) => {
      const count = shared(value) > 1 ? ` (all ${String(shared(value))})` : "";
      return new Option(`${value}${count} · ${percent(weight / total)}`, value);
    });
}

class Filter {
  readonly select: HTMLSelectElement;
  private readonly memo = new Memo<HTMLOptionElement[]>();

  constructor(
    private readonly store: Store,
    private readonly key: "container" | "process" | "thread",
    private readonly everything: string,
    resets: Partial<State>,
  ) {
    this.select = h("select", { ariaLabel: key });
    this.select.onchange = () => {
      store.set({ ...resets, zoom: "", [key]: this.select.value });
    };
  }

  render(keys: unknown[], candidates: () => Candidate[]): void {
    const value = this.store.state[this.key];
    this.memo.get([value, ...keys], () => {
      const list = options(candidates());
      if (value && !list.some((option) => option.value === value))
        list.push(new Option(value, value));
      fill(this.select, new Option(this.everything, ""), ...list);
      this.select.value = value;
      this.select.hidden = list.length === 0;
      this.select.classList.toggle("active", value !== "");
      return list;
    });
  }
}

/** The container, process and thread filters, the range, and how much they keep. */
export function filterBar(store: Store, recording: Recording): Panel {
  const { processes, threads } = recording.header;
  const containers = new Filter(store, "container", "All containers", { process: "", thread: "" });
  const programs = new Filter(store, "process", "All processes", { thread: "" });
  const tasks = new Filter(store, "thread", "All threads", {});
  const range = h("div", "actions");
  const kept = h("output", { className: "kept", ariaLabel: "Selected" });
  const weighed = new Memo<{ thread: number; process: number; weight: number }[]>();

  function renderFilters(): void {
    const { container, process } = store.state;
    const all = weighed.get([recording.eventId], () =>
      recording.unfilteredTracks().map((track) => ({
        thread: track.thread,
        process: threads[track.thread].process,
        weight: recording.sum(track),
      })),
    );
    containers.render([all], () =>
      all.map(({ process: id, weight }) => {
        return { name: processes[id].container, label: processes[id].container, weight };
      }),
    );
    programs.render([all, container], () =>
      all
        .filter(({ process: id }) => !container || processes[id].container === container)
        .map(({ process: id, weight }) => {
          return { name: processes[id].name, label: processLabel(processes[id]), weight };
        }),
    );
    tasks.render([all, container, process], () =>
      all
        .filter(({ process: id }) => recording.keepsProcess(id))
        .map(({ thread: id, weight }) => {
          return { name: threads[id].name, label: threadLabel(threads[id]), weight };
        }),
    );
  }

  function render(): void {
    renderFilters();
    const [from, to] = recording.range;
    const label = `${recording.moment(from)} to ${recording.moment(to)}`;
    fill(range, store.range() && chip(label, () => store.set({ range: "" })));
    const total = recording.weights().total[0];
    const { isCpuTime, unit } = recording.event;
    const cores = `of CPU · ${rounded(recording.cores(total))} cores`;
    const value = `${amount(total, unit)} ${isCpuTime ? cores : "in all"}`;
    kept.value = `${plural(recording.sampleCount(), "sample")} · ${value}`;
  }

  const selects = [containers, programs, tasks].map(({ select }) => select);
  return { element: h("div", "tools", ...selects, range, kept), render };
}
