import { STATES } from "./colors";
import { button, type Child, chip, fill, h, type Panel, toggle } from "./dom";
import { amount, percent, plural, rounded } from "./format";
import { frameChips, framesMenu } from "./frames_menu";
import { processLabel, type Recording, threadLabel } from "./recording";
import { Flag } from "./samples";
import { Memo, type State, type Store } from "./state";
import { addTo, largestFirst, sumOf } from "./sums";

const MOST_OPTIONS = 500; // Browsers are slow to build longer lists.
const FIND = "\n"; // No name has it.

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
    private readonly key: "container" | "process" | "thread" | "request",
    private readonly everything: string,
    resets: Partial<State>,
  ) {
    this.select = h("select", { ariaLabel: key });
    this.select.onchange = () => {
      const { value } = this.select;
      this.select.value = store.state[key];
      if (value === FIND) store.set({ tab: "threads", list: "threads", thread: "" });
      else store.set({ ...resets, zoom: "", [key]: value });
    };
  }

  render(keys: unknown[], candidates: () => Candidate[]): void {
    const value = this.store.state[this.key];
    this.memo.get([value, ...keys], () => {
      const list = options(candidates());
      if (list.length === MOST_OPTIONS)
        list.unshift(new Option("Find another in the table…", FIND));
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

/** The selected range, and the zoom of the time axis. */
function timeControls(store: Store, recording: Recording): Child[] {
  const { range, window } = store.state;
  const label = recording.range.map((time) => recording.moment(time)).join(" to ");
  return [
    range !== "" && chip(label, () => store.set({ range: "" })),
    range !== "" && range !== window && button("Zoom in", () => store.set({ window: range })),
    window !== "" && button("Zoom out", () => store.set({ window: "" })),
  ];
}

function idleSwitch(store: Store, recording: Recording): Panel {
  const label = h("span", "");
  const title = "Threads that sleep until there is work, which --no-idle drops";
  const element = toggle(store, "idle", label, title);
  const hasIdle = new Memo<boolean>();
  const render = (): void => {
    const { eventId } = recording;
    element.hidden = !hasIdle.get([eventId], () =>
      recording
        .unfilteredTracks()
        .some(({ rows, start, end }) =>
          rows.flags.subarray(start, end).some((flags) => flags & Flag.idle),
        ),
    );
    if (element.hidden) return;
    const [busy, all] = [false, true].map((idle) =>
      sumOf(recording.selection(eventId, { idle }), (track) => recording.sum(track)),
    );
    fill(label, `Idle threads (${percent(1 - busy / all)}${store.state.idle ? "" : " left out"})`);
  };
  return { element, render };
}

function routeCandidates(recording: Recording): Candidate[] {
  const { routes } = recording.header;
  const weights = new Float64Array(routes.length);
  for (const { rows, start, end } of routes.length > 1 ? recording.unfilteredTracks() : []) {
    for (let i = start; i < end; i++)
      if (!(rows.flags[i] & Flag.idle)) weights[rows.route[i]] += rows.weight[i];
  }
  return routes
    .map((name, id) => ({ name, label: name, weight: weights[id] }))
    .filter(({ weight }) => weight > 0);
}

/** The filters, the range, and how much they keep. */
export function filterBar(store: Store, recording: Recording): Panel {
  const { processes, threads, timed, followed } = recording.header;
  const containers = new Filter(store, "container", "All containers", { process: "", thread: "" });
  const programs = new Filter(store, "process", "All processes", { thread: "" });
  const tasks = new Filter(store, "thread", "All threads", {});
  const routes = new Filter(store, "request", "All routes", {});
  const idle = idleSwitch(store, recording);
  const follow = toggle(
    store,
    "follow",
    "Follow waits",
    "Go on with what the thread that each waited for did meanwhile",
  );
  const chips = h("div", "actions");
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
    routes.render([all], () => routeCandidates(recording));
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
          return { name: threads[id].pool, label: threadLabel(threads[id]), weight };
        }),
    );
  }

  function render(): void {
    if (timed) renderFilters();
    idle.render();
    follow.hidden = followed || !recording.event.follows;
    const state = STATES.find((_, each) => String(each) === store.state.state);
    const stateChip = state && chip(state.name, () => store.set({ state: "" }));
    fill(chips, stateChip, ...frameChips(store), ...timeControls(store, recording));
    const total = recording.weights().total[0];
    const { isCpuTime, unit } = recording.event;
    const cores = `of CPU · ${rounded(recording.cores(total))} cores`;
    const value = `${amount(total, unit)} ${isCpuTime && timed ? cores : "in all"}`;
    kept.value = `${plural(recording.sampleCount(), "sample")} · ${value}`;
  }

  const selects = timed ? [containers, programs, tasks, routes].map(({ select }) => select) : [];
  return {
    element: h("div", "tools", ...selects, framesMenu(store), idle.element, follow, chips, kept),
    render,
  };
}
