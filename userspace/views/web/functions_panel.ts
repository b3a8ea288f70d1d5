import { bar, fill, frameName, h, type Panel } from "./dom";
import { amount, percent } from "./format";
import { frameSwatch } from "./frame_styles";
import { detailsOf } from "./function_details";
import { type FunctionTotals, functionTotals } from "./function_stats";
import type { Recording } from "./recording";
import type { Search } from "./search";
import { Memo, type Store } from "./state";
import { type Column, Table } from "./table";

export function functionsPanel(store: Store, recording: Recording, search: Search): Panel {
  const { recordedTree: tree, header } = recording;
  const table = new Table<number>(store);
  const details = h("aside", { className: "details", ariaLabel: "Function details" });
  const memos = header.events.map(() => new Memo<FunctionTotals>());

  function totalsOf(event: number): FunctionTotals {
    const weights = recording.weights(event);
    return memos[event].get([weights], () => functionTotals(weights));
  }

  function column(title: string, event: number, values: Float64Array): Column<number> {
    const all = recording.weights(event).total[0];
    const cell = (fn: number): HTMLElement[] => {
      const share = values[fn] / all;
      if (!share) return [h("span", "muted", "–")];
      const value = amount(values[fn], header.events[event].unit);
      if (event !== recording.eventId) return [h("span", { title: percent(share) }, value)];
      return [
        h("span", "muted", value),
        h("span", "share", percent(share)),
        bar([share, "var(--accent)"]),
      ];
    };
    return { title, key: (fn) => values[fn], cell };
  }

  function render(): void {
    const { eventId } = recording;
    const everyEvent = header.events.map((_, event) => totalsOf(event));
    const totals = everyEvent[eventId];
    const matches = search.matches();
    const rows = [...tree.names.keys()].filter(
      (fn) =>
        tree.isFunction(fn) && matches?.[fn] !== 0 && everyEvent.some(({ total }) => total[fn] > 0),
    );
    const columns: Column<number>[] = [
      {
        title: "Function",
        text: true,
        key: (fn) => fn,
        cell: (fn) => [
          h("div", "named", frameSwatch(recording, fn, totals.kind[fn]), frameName(tree.names[fn])),
        ],
      },
      column("Self", eventId, totals.self),
      column("Total", eventId, totals.total),
      ...header.events
        .map(({ name }, event) => column(`${name} total`, event, everyEvent[event].total))
        .filter((_, event) => event !== eventId),
    ];
    const hottest = rows.reduce((a, b) => (totals.self[b] > totals.self[a] ? b : a), rows[0] ?? -1);
    const picked = store.state.fn ? tree.find(store.state.fn) : hottest;
    const pick = (fn: number): void => store.set({ fn: tree.names[fn] });
    table.render({ columns, rows, sortedBy: "Self", pick, picked });
    fill(details, ...(picked < 0 ? [] : detailsOf(store, recording, totals, picked)));
  }

  details.classList.toggle("wide", header.sources.length > 0);
  return { element: h("div", "functions", table.element, details), render };
}
