import { button, type Child, fill, h, keepingFocus } from "./dom";
import { integer } from "./format";
import type { Store } from "./state";

const PAGE = 50;

export interface Column<Row> {
  title: string;
  text?: boolean; // Takes the spare width, and sorts from A to Z.
  key(row: Row): number | string;
  cell(row: Row): Child[];
}

export function textColumn<Row>(title: string, text: (row: Row) => string): Column<Row> {
  const cell = (row: Row): Child[] => [h("span", { title: text(row) }, text(row))];
  return { title, text: true, key: text, cell };
}

export function numberColumn<Row>(
  title: string,
  key: (row: Row) => number,
  format: (value: number) => string,
): Column<Row> {
  return { title, key, cell: (row) => [key(row) ? format(key(row)) : h("span", "muted", "–")] };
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

export function moveByKey(event: KeyboardEvent, row: HTMLElement): void {
  if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
  event.preventDefault();
  (
    (event.key === "ArrowDown" ? row.nextSibling : row.previousSibling) as HTMLElement | null
  )?.focus();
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
      keepingFocus(() => this.render(options));
    };

    fill(
      this.element,
      h("table", "", h("thead", "", h("tr", "", ...heads)), h("tbody", "", ...body)),
      rows.length === 0 && h("p", "empty", "Nothing matches the filters and the search."),
      rows.length > this.shown && button(`Show more of ${integer(rows.length)}`, more, "more"),
    );
  }

  private row(row: Row, { columns, pick, picked }: TableOptions<Row>): HTMLElement {
    const cells = columns.map((column) => h("td", column.text ? "text" : "", ...column.cell(row)));
    const element = h("tr", row === picked ? "picked" : "", ...cells);
    element.tabIndex = 0;
    // A link in the row has an effect of its own.
    const isLink = ({ target }: Event): boolean => target instanceof HTMLButtonElement;
    element.onclick = (event) => {
      if (!isLink(event)) pick(row);
    };
    element.onkeydown = (event) => {
      moveByKey(event, element);
      if (event.key !== "Enter" || isLink(event)) return;
      event.preventDefault(); // Or it would also press what gets the focus next.
      pick(row);
    };
    return element;
  }
}
