import { button, h, type Panel } from "./dom";
import { percent } from "./format";
import { compile, searchFor } from "./pattern";
import { Memo, type Store } from "./state";
import { Kind, type Tree, type Weights } from "./tree";

/** The search box, and the functions that it matches. */
export class Search {
  readonly input = h("input", {
    type: "search",
    placeholder: "Search: text or pattern",
    ariaLabel: "Search",
    spellcheck: false,
  });
  private readonly result = h("output", { ariaLabel: "Matched" });
  private readonly steps = h("div", "steps");
  readonly element = h("div", "search", this.result, this.steps, this.input);
  private readonly matched = new Memo<Uint8Array | undefined>();
  private panel?: Panel;

  constructor(
    private readonly store: Store,
    private readonly tree: Tree,
  ) {
    this.input.oninput = () => {
      store.set({ search: this.input.value }, "replace");
    };
    for (const [step, sign, label] of [
      [-1, "↑", "Previous match"],
      [1, "↓", "Next match"],
    ] as const) {
      this.steps.appendChild(button(sign, () => this.next(step))).ariaLabel = label;
    }
  }

  /** Whether a row of a table stays. */
  keeps(): (text: string) => boolean {
    const { search } = this.store.state;
    return search ? searchFor(search) : () => true;
  }

  /** 1 for each matching function; undefined without a search. A process is no function. */
  matches(): Uint8Array | undefined {
    const { search } = this.store.state;
    return this.matched.get([search], () => {
      if (!search) return undefined;
      const { tree } = this;
      const test = searchFor(search);
      const isFrame = (fn: number): boolean =>
        tree.isFunction(fn) || tree.functionKind[fn] === Kind.cut;
      return Uint8Array.from(tree.names, (name, fn) => Number(isFrame(fn) && test(name)));
    });
  }

  next(step: number): void {
    if (this.store.state.search) this.panel?.nextMatch?.(step);
  }

  render(weights: Weights): void {
    const { search } = this.store.state;
    const matches = this.matches();
    if (this.input.value !== search) this.input.value = search;
    const share = matches ? weights.tree.weightThrough(matches, weights) / weights.total[0] : 0;
    const isWrong = !share && !compile(search);
    this.input.ariaInvalid = String(isWrong);
    this.result.value = isWrong
      ? "Not a regular expression"
      : search && `${percent(share)} matched`;
  }

  /** After the panel has been drawn. */
  serve(panel: Panel): void {
    const { search } = this.store.state;
    this.panel = panel;
    this.steps.hidden = !search || !panel.nextMatch;
    if (!search || !panel.found) return;
    this.result.value = panel.found();
    this.input.ariaInvalid = "false";
  }
}
