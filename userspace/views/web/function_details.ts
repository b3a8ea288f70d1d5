import { kindColor, kindName } from "./colors";
import { compileHistory } from "./compile_history";
import { bar, button, type Child, h, swatch } from "./dom";
import { amount, maybeInlined, percent } from "./format";
import { functionDetails, type FunctionTotals } from "./function_stats";
import { largestFirst, type Recording } from "./recording";
import type { Store } from "./state";

const MOST_ROWS = 8;

/** One function's time per tier, hot lines, callers and callees. Shares are of its total. */
export function detailsOf(
  store: Store,
  recording: Recording,
  totals: FunctionTotals,
  fn: number,
): Child[] {
  const { tree, event } = recording;
  const name = tree.names[fn];
  const details = functionDetails(tree, recording.weights(), fn);
  const total = totals.total[fn];

  function list<K>(
    title: string,
    sums: Map<K, number>,
    label: (key: K) => Child[],
    self?: Map<K, number>,
  ): Child {
    if (sums.size === 0) return false;
    const rows = largestFirst(sums)
      .slice(0, MOST_ROWS)
      .map(([key, value]) => {
        const own = self?.get(key) ?? 0;
        return h(
          "li",
          "",
          h("span", "name", ...label(key)),
          own > 0 && h("span", "muted", `${percent(own / total)} self`),
          bar([value / total, "var(--accent)"]),
          h(
            "span",
            { className: "share", title: amount(value, event.unit) },
            percent(value / total),
          ),
        );
      });
    const rest = sums.size - rows.length;
    if (rest > 0) rows.push(h("li", "muted", `and ${String(rest)} more`));
    return h("section", { ariaLabel: title }, h("h3", "", title), h("ul", "", ...rows));
  }

  const link = (other: number): Child[] => {
    const element = button(tree.names[other], () => store.set({ fn: tree.names[other] }), "link");
    element.title = tree.names[other];
    return [swatch(kindColor(totals.kind[other])), element];
  };
  const tier = (kind: number): Child[] => [swatch(kindColor(kind)), kindName(kind)];
  const graph = (by: string): HTMLElement =>
    button(`Graph its ${by}`, () => store.set({ tab: "flame", focus: name, by, zoom: "" }));
  const figures = `${amount(total, event.unit)} total · ${amount(totals.self[fn], event.unit)} self`;
  return [
    h("h2", "", name),
    h("p", "muted", details.module ? `${figures} · ${details.module}` : figures),
    details.maybeInlined > 0 && h("p", "muted", maybeInlined(details.maybeInlined / total)),
    h("div", "actions", graph("callers"), graph("callees")),
    list("Tiers", details.kinds, tier, details.selfByKind),
    compileHistory(recording, fn),
    list("Hot lines", details.lines, (line) => [line], details.selfByLine),
    list("Callers", details.callers, link),
    list("Callees", details.callees, link),
  ];
}
