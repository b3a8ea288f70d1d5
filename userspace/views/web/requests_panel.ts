import { button, h, type Panel } from "./dom";
import { amount, integer } from "./format";
import { processLabel, type Recording } from "./recording";
import { type Route, routeTotals } from "./routes";
import type { Search } from "./search";
import { spansPanel } from "./spans_panel";
import type { Store } from "./state";
import { percentile } from "./sums";
import { type Column, numberColumn, Table, textColumn } from "./table";
import { stateEvents } from "./thread_stats";

type Row = Route & { p50: number; p99: number };

/** The routes, and below them the single requests. A route's row keeps its requests alone. */
export function requestsPanel(store: Store, recording: Recording, search: Search): Panel {
  const { processes, events } = recording.header;
  const table = new Table<Row>(store);
  const list = spansPanel(store, recording, search, "request");
  table.element.classList.add("routes");

  const value = (
    title: string,
    key: Exclude<keyof Row, "name" | "lengths">,
    unit = "ns",
  ): Column<Row> =>
    numberColumn(
      title,
      (row) => row[key],
      (each) => amount(each, unit),
    );
  const stacks = (request: string): HTMLElement => {
    const event = events[stateEvents(recording)[0]].name;
    return button(
      "Stacks",
      () => store.set({ tab: "flame", request, event, zoom: "", search: "" }),
      "link",
    );
  };

  function render(): void {
    const keeps = search.keeps();
    const rows = routeTotals(recording)
      .filter(({ name }) => keeps(name))
      .map((route) => ({
        ...route,
        p50: percentile(route.lengths, 50),
        p99: percentile(route.lengths, 99),
      }));
    const figures = [
      numberColumn<Row>("Requests", ({ count }) => count, integer),
      value("p50", "p50"),
      value("p99", "p99"),
      value("In all", "time"),
      value("CPU", "cpu"),
      value("Waiting", "waiting"),
      value("Allocated", "allocated", "bytes"),
    ];
    const isSpread = rows.some(({ process }) => process !== rows[0].process);
    const columns: Column<Row>[] = [
      textColumn("Route", ({ name, process }) =>
        isSpread ? `${name} in ${processLabel(processes[process])}` : name,
      ),
      ...figures.filter((column) => rows.some((row) => column.key(row))),
      { title: "See", key: () => 0, cell: ({ name }) => [stacks(name)] },
    ];
    const pick = ({ name }: Row): void =>
      store.set({ request: store.state.request ? "" : name, zoom: "" });
    table.render({ columns, rows, sortedBy: "In all", pick });
    list.render();
  }

  return { ...list, element: h("div", "listing requests", table.element, list.element), render };
}
