import { h } from "./dom";
import { percent } from "./format";
import { compile } from "./pattern";
import { Memo, type Store } from "./state";
import type { Tree, Weights } from "./tree";

/** The search box, and the functions that it matches. */
export class Search {
  readonly input = h("input", {
    type: "search",
    placeholder: "Search by regular expression",
    ariaLabel: "Search",
    spellcheck: false,
  });
  private readonly result = h("output", { ariaLabel: "Matched" });
  readonly element = h("div", "search", this.result, this.input);
  private readonly matched = new Memo<Uint8Array | undefined>();

  constructor(
    private readonly store: Store,
    private readonly tree: Tree,
  ) {
    this.input.oninput = () => {
      store.set({ search: this.input.value }, "replace");
    };
  }

  /** 1 for each matching function; undefined without a valid search. */
  matches(): Uint8Array | undefined {
    const { search } = this.store.state;
    return this.matched.get([search], () => {
      const regex = search ? compile(search) : undefined;
      return regex && Uint8Array.from(this.tree.names, (name) => Number(regex.test(name)));
    });
  }

  render(weights: Weights): void {
    const { search } = this.store.state;
    const matches = this.matches();
    if (this.input.value !== search) this.input.value = search;
    this.input.ariaInvalid = String(search !== "" && !matches);
    if (matches) {
      const share = this.tree.weightThrough(matches, weights) / weights.total[0];
      this.result.value = `${percent(share)} matched`;
    } else {
      this.result.value = search && "Not a regular expression";
    }
  }
}
