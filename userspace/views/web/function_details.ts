import { kindColor, kindName } from "./colors";
import { compileHistory } from "./compile_history";
import { bar, button, type Child, frameName, h, swatch } from "./dom";
import { amount, maybeInlined, percent } from "./format";
import { frameSwatch } from "./frame_styles";
import { functionDetails, type FunctionTotals } from "./function_stats";
import type { Recording } from "./recording";
import { sourceView } from "./source_view";
import type { Store } from "./state";
import { addTo, largestFirst } from "./sums";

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
  const details = functionDetails(recording.weights(), fn);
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
    const onclick = (): void => store.set({ fn: tree.names[other] });
    const element = h("button", { className: "link named", onclick }, frameName(tree.names[other]));
    return [frameSwatch(recording, other, totals.kind[other]), element];
  };
  /** The totals and the self times of its frames, by something that those have. */
  function by<K>(keyOf: (frame: number) => K | undefined): Map<K, number>[] {
    return [details.frames, details.selfByFrame].map((frames) => {
      const sums = new Map<K, number>();
      for (const [frame, value] of frames) {
        const key = keyOf(frame);
        if (key !== undefined) addTo(sums, key, value);
      }
      return sums;
    });
  }
  const [kinds, selfByKind] = by((frame) => tree.frames.kind[frame]);
  const [lines, selfByLine] = by((frame) => {
    const { file, line } = tree.describe(frame);
    return line ? (file ? `${file.split("/").pop() ?? ""}:` : "line ") + String(line) : undefined;
  });
  const tier = (kind: number): Child[] => [swatch(kindColor(kind)), kindName(kind)];
  const graph = (way: string): HTMLElement =>
    button(`Graph its ${way}`, () => store.set({ tab: "flame", focus: name, by: way, zoom: "" }));
  const figures = `${amount(total, event.unit)} total · ${amount(totals.self[fn], event.unit)} self`;
  return [
    h("h2", "", name),
    h("p", "muted", details.module ? `${figures} · ${details.module}` : figures),
    details.maybeInlined > 0 && h("p", "muted", maybeInlined(details.maybeInlined / total)),
    h("div", "actions", graph("callers"), graph("callees")),
    sourceView(recording, details, total),
    list("Hot lines", lines, (line) => [line], selfByLine),
    list("Callees", details.callees, link),
    list("Callers", details.callers, link),
    list("Tiers", kinds, tier, selfByKind),
    compileHistory(recording, fn),
  ];
}
