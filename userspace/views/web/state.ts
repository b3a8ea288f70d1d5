const DEFAULTS = {
  event: "",
  container: "",
  process: "",
  thread: "",
  range: "", // "FROM..TO" in seconds.
  tab: "flame",
  by: "callees",
  root: "top",
  focus: "", // The function at which the flame graph starts.
  zoom: "", // Function numbers from the root, in base 36, joined by dots.
  search: "",
  fn: "", // The function whose details show.
  sort: "",
  width: "after",
  compare: "amount",
};

export type State = typeof DEFAULTS;
export type Range = [from: number, to: number];

/** What decides which samples are selected. */
export interface Choices {
  state: Pick<State, "event" | "container" | "process" | "thread" | "range">;
  range(): Range | undefined;
}

/** All that the reader has chosen. It lives in the URL, so reloading and going back both work. */
export class Store {
  state: State;
  private readonly defaults: State;
  private readonly listeners: (() => void)[] = [];

  constructor(defaults: Partial<State>) {
    this.defaults = { ...DEFAULTS, ...defaults };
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

  range(): Range | undefined {
    const [from, to] = this.state.range.split("..").map(Number);
    return from < to ? [from, to] : undefined;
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
