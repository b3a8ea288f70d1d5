import { button, type Child, fill, h } from "./dom";
import { integer } from "./format";
import type { Store } from "./state";

const PAGE = 50;

export interface Column<Row> {
  title: string;
  text?: boolean; // Takes the spare width, and sorts from A to Z.
  key(row: Row): number | string;
  cell(row: Row): Child[];
}

export interface TableOptions<Row> {
  columns: Column<Row>[];
  rows: Row[];
  sortedBy: string; // Until the reader picks a column.
  pick: (row: Row) => void;
  picked?: Row;
}

/** In order, with equal ones as they came. It spares sorting the many that are not shown. */
function firstRows<Row>(
  rows: Row[],
  column: Column<Row>,
  ascending: boolean,
  count: number,
): Row[] {
  type Key = ReturnType<Column<Row>["key"]>;
  const precedes = (a: Key, b: Key): boolean => (ascending ? a < b : b < a);
  const best: { row: Row; key: Key }[] = [];
  const trim = (): Key | undefined => {
    best.sort((a, b) => Number(precedes(b.key, a.key)) - Number(precedes(a.key, b.key)));
    best.splice(count);
    return best.at(-1)?.key;
  };
  let worst: Key | undefined;
  for (const row of rows) {
    const key = column.key(row);
    if (worst !== undefined && !precedes(key, worst)) continue;
    if (best.push({ row, key }) === 2 * count) worst = trim();
  }
  trim();
  return best.map(({ row }) => row);
}

/** A sortable table that builds only its first rows. The state's `sort` is "TITLE" or "-TITLE". */
export class Table<Row> {
  readonly element = h("div", "table");
  private shown = PAGE;

  constructor(private readonly store: Store) {}

  render(options: TableOptions<Row>): void {
    const { columns, rows } = options;
    const { sort } = this.store.state;
    const chosen = columns.find(({ title }) => sort === title || sort === `-${title}`);
    const column = chosen ?? columns.find(({ title }) => title === options.sortedBy) ?? columns[0];
    const reversed = sort === `-${column.title}`;
    const ascending = (column.text ?? false) !== reversed;

    const heads = columns.map(({ title, text }) => {
      const current = title === column.title;
      const next = current && !reversed ? `-${title}` : title;
      const ariaSort = current ? (ascending ? "ascending" : "descending") : "none";
      const sorter = button(title, () => this.store.set({ sort: next }));
      return h("th", { ariaSort, className: text ? "text" : "" }, sorter);
    });
    const body = firstRows(rows, column, ascending, this.shown).map((row) =>
      this.row(row, options),
    );
    const more = (): void => {
      this.shown *= 3;
      this.render(options);
    };

    const focusable = (): HTMLElement[] => [
      ...this.element.querySelectorAll<HTMLElement>("button, tr"),
    ];
    const focused = focusable().findIndex((element) => element === document.activeElement);
    fill(
      this.element,
      h("table", "", h("thead", "", h("tr", "", ...heads)), h("tbody", "", ...body)),
      rows.length === 0 && h("p", "empty", "Nothing matches the filters and the search."),
      rows.length > this.shown && button(`Show more of ${integer(rows.length)}`, more, "more"),
    );
    if (focused >= 0) focusable().at(focused)?.focus({ preventScroll: true });
  }

  private row(row: Row, { columns, pick, picked }: TableOptions<Row>): HTMLElement {
    const cells = columns.map((column) => h("td", column.text ? "text" : "", ...column.cell(row)));
    const element = h("tr", row === picked ? "picked" : "", ...cells);
    element.tabIndex = 0;
    element.onclick = () => pick(row);
    element.onkeydown = (event) => {
      if (event.key === "Enter") pick(row);
      else if (event.key === "ArrowDown") (element.nextSibling as HTMLElement | null)?.focus();
      else if (event.key === "ArrowUp") (element.previousSibling as HTMLElement | null)?.focus();
      else return;
      event.preventDefault();
    };
    return element;
  }
}
