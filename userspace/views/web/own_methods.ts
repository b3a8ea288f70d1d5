import { ownColor } from "./colors";
import { fill, h, type Panel, swatch } from "./dom";
import { percent } from "./format";
import { shortName } from "./names";
import type { Recording } from "./recording";
import { Memo, type Store } from "./state";
import type { Weights } from "./tree";

const MOST_METHODS = 4;
const LEAST_SHARE = 0.005;

/** By function: the weight of the stacks in which it is the innermost of the user's own. */
function innermostOwn({ tree, total }: Weights, own: Uint8Array, sites: Uint32Array): Float64Array {
  const sums = new Float64Array(own.length);
  const { size, fn, parent } = tree;
  for (let node = 1; node < size; node++) {
    if (total[node] === 0 || !own[fn[node]]) continue;
    sums[fn[node]] += total[node];
    sums[fn[sites[parent[node]]]] -= total[node];
  }
  return sums;
}

/** Names the user's costliest methods, however deep or scattered the graph has them. */
export function ownMethods(store: Store, recording: Recording): Panel {
  const { code } = recording;
  const element = h("div", { className: "own", ariaLabel: "Your code" });
  element.title = "The time in each method and in the libraries that it calls";
  const [sites, costliest] = [new Memo<Uint32Array>(), new Memo<[number, number][]>()];

  function rank(weights: Weights): [fn: number, share: number][] {
    const { tree, total } = weights;
    const sums = innermostOwn(
      weights,
      code.own,
      sites.get([tree], () => code.sites(tree)),
    );
    return [...sums.keys()]
      .filter((fn) => sums[fn] > LEAST_SHARE * total[0])
      .sort((a, b) => sums[b] - sums[a])
      .slice(0, MOST_METHODS)
      .map((fn) => [fn, sums[fn] / total[0]]);
  }

  function render(): void {
    const weights = recording.weights();
    const links = costliest
      .get([weights], () => rank(weights))
      .map(([fn, share]) => {
        const name = weights.tree.names[fn];
        const onclick = (): void => store.set({ tab: "functions", fn: name });
        return h(
          "button",
          { className: "link", title: name, onclick },
          `${shortName(name)} `,
          h("b", "", percent(share)),
        );
      });
    fill(
      element,
      links.length > 0 && h("span", "muted", swatch(ownColor()), "Your code"),
      ...links,
    );
  }

  return { element, render };
}
