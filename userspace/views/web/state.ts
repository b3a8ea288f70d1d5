const DEFAULTS = {
  event: "",
  container: "",
  process: "",
  thread: "",
  request: "", // A route.
  state: "", // ThreadState.
  include: "", // These five are as on the command line, where `start` is `--focus`.
  start: "",
  hide: "",
  only: "",
  collapse: "",
  idle: "", // This and the next three are switches, and "1" is on.
  follow: "",
  unfold: "",
  lanes: "",
  range: "", // "FROM..TO" in seconds.
  window: "", // The same, of the time axis.
  tab: "flame",
  by: "callees",
  root: "top",
  focus: "", // The function at which the flame graph starts.
  zoom: "", // As graph.ts writes it.
  search: "",
  fn: "", // The function whose details show.
  sort: "",
  group: "",
  list: "pools",
  width: "after",
  compare: "amount",
};

export type State = typeof DEFAULTS;
export type Range = [from: number, to: number];

/** What decides which samples are selected. */
export interface Choices {
  state: State;
}

export function stateWith(changes: Partial<State>): State {
  return { ...DEFAULTS, ...changes };
}

export function parseRange(text: string): Range | undefined {
  const [from, to] = text.split("..").map(Number);
  return from < to && Number.isFinite(to - from) ? [from, to] : undefined;
}

export function rangeText(range: Range): string {
  return range.map((time) => Number(time.toFixed(6))).join("..");
}

/** All that the reader has chosen. It lives in the URL, so reloading and going back both work. */
export class Store {
  state: State;
  private readonly defaults: State;
  private readonly listeners: (() => void)[] = [];

  constructor(defaults: Partial<State>) {
    this.defaults = stateWith(defaults);
    this.state = this.readUrl();
    addEventListener("popstate", () => {
      this.show(this.readUrl());
    });
  }

  listen(listener: () => void): void {
    this.listeners.push(listener);
  }

  /** A link to the page as it first opens, with these changes. */
  link(changes: Partial<State>): string {
    return this.url({ ...this.defaults, ...changes });
  }

  set(changes: Partial<State>, step: "push" | "replace" = "push"): void {
    const next = { ...this.state, ...changes };
    if (this.url(next) === this.url(this.state)) return;
    if (step === "push") history.pushState(null, "", this.url(next));
    else history.replaceState(null, "", this.url(next));
    this.show(next);
  }

  /** Puts these back to how the page opens, and drops from the URL what it doesn't know. */
  reset(keys: (keyof State)[]): void {
    const next = { ...this.state };
    for (const key of keys) next[key] = this.defaults[key];
    history.pushState(null, "", this.url(next));
    this.show(next);
  }

  unknownKeys(): string[] {
    const given = new URLSearchParams(location.hash.slice(1));
    return [...given.keys()].filter((key) => !Object.hasOwn(this.defaults, key));
  }

  private show(state: State): void {
    this.state = state;
    for (const listener of this.listeners) listener();
  }

  private keys(): (keyof State)[] {
    return Object.keys(this.defaults) as (keyof State)[];
  }

  private url(state: State): string {
    const changed = this.keys().filter((key) => state[key] !== this.defaults[key]);
    return `#${new URLSearchParams(changed.map((key) => [key, state[key]])).toString()}`;
  }

  private readUrl(): State {
    const given = new URLSearchParams(location.hash.slice(1));
    const state = { ...this.defaults };
    for (const key of this.keys()) state[key] = given.get(key) ?? state[key];
    return state;
  }
}

/** Runs `compute` again only when one of the keys has changed. */
export class Memo<T> {
  private last?: { keys: unknown[]; value: T };

  get(keys: unknown[], compute: () => T): T {
    const last = this.last;
    if (last && keys.every((key, i) => key === last.keys[i])) return last.value;
    this.last = { keys, value: compute() };
    return this.last.value;
  }
}
