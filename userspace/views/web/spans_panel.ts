import { chip, fill, h, type Panel } from "./dom";
import { integer, plural, seconds } from "./format";
import type { Span } from "./payload";
import { processLabel, type Recording, threadLabel } from "./recording";
import type { Search } from "./search";
import { detailText, detailTitle } from "./span_kinds";
import { type Range, rangeText, type State, type Store } from "./state";
import { groupBy, percentile, sumOf } from "./sums";
import { type Column, numberColumn, Table, textColumn } from "./table";
import { stateEvents } from "./thread_stats";

const AROUND_AN_INSTANT = 0.05; // Seconds.

/** Selects that time, and shows it in the middle of a time axis five times as long. */
export function viewOfTime([from, to]: Range): Partial<State> {
  const margin = to > from ? 0 : AROUND_AN_INSTANT;
  const [start, end] = [Math.max(from - margin, 0), to + margin];
  const around = Math.max(2 * (end - start), 4 * AROUND_AN_INSTANT);
  return {
    range: rangeText([start, end]),
    window: rangeText([Math.max(start - around, 0), end + around]),
    zoom: "",
  };
}

/** A column of numbers sorts as numbers. */
function detailColumn(key: string, spans: Span[]): Column<Span> {
  const value = ({ details }: Span): string => (Object.hasOwn(details, key) ? details[key] : "");
  if (key === "status" || !spans.every((span) => /^\d*$/.test(value(span))))
    return textColumn(detailTitle(key), value);
  return {
    title: detailTitle(key),
    key: (span) => Number(value(span)),
    cell: (span) => [detailText(key, value(span))],
  };
}

function spanColumns(recording: Recording, spans: Span[]): Column<Span>[] {
  const { processes, threads } = recording.header;
  const rank = (key: string): number => Number(key.endsWith("_after"));
  const keys = new Set(spans.flatMap((span) => Object.keys(span.details)));
  const details = [...keys]
    .filter((key) => !key.startsWith("served_"))
    .sort()
    .sort((a, b) => rank(a) - rank(b));
  const columns: Column<Span>[] = [
    textColumn("Name", ({ name }) => name),
    textColumn("Where", ({ process, servedBy, thread = servedBy }) =>
      thread === undefined ? processLabel(processes[process]) : threadLabel(threads[thread]),
    ),
    ...details.map((key) => detailColumn(key, spans)),
    { title: "Start", key: ({ start }) => start, cell: ({ start }) => [recording.moment(start)] },
  ];
  if (spans.some(({ duration }) => duration > 0))
    columns.push(numberColumn("Length", ({ duration }) => duration, seconds));
  return columns;
}

interface SpanGroup {
  value: string;
  count: number;
  figures: number[]; // As in FIGURES.
}
const FIGURES = ["Median", "Longest", "In all"];

function groupsOf(spans: Span[], column: Column<Span>): SpanGroup[] {
  return [...groupBy(spans, (span) => String(column.key(span)))].map(([value, members]) => {
    const lengths = members.map(({ duration }) => duration);
    const figures = [
      percentile(lengths, 50),
      percentile(lengths, 100),
      sumOf(lengths, (each) => each),
    ];
    return { value, count: members.length, figures };
  });
}

/**
 * The spans of one kind, such as GC pauses, with a column per detail. A row selects its time.
 * The state's `group` is a column's title, or "TITLE=VALUE" for the spans of one group.
 */
export function spansPanel(
  store: Store,
  recording: Recording,
  search: Search,
  kind: string,
): Panel {
  const { threads, spans: all, requestCount } = recording.header;
  const spans = all.filter((span) => span.kind === kind);
  const columns = spanColumns(recording, spans);
  const lasts = columns.some(({ title }) => title === "Length");
  const groupable = columns.filter((column) => column.text ?? /^(Tier|Line)$/.test(column.title));
  const options = groupable.map(
    ({ title }) => new Option(`Group by ${title.toLowerCase()}`, title),
  );
  const select = h("select", { ariaLabel: "group" }, new Option("Not grouped", ""), ...options);
  select.onchange = () => store.set({ group: select.value });
  const [list, groups] = [new Table<Span>(store), new Table<SpanGroup>(store)];
  const actions = h("div", "actions");
  const element = h(
    "div",
    "listing",
    h("div", "tools", select, actions),
    list.element,
    groups.element,
  );
  let found = 0;

  function pick({ start, duration, servedBy }: Span): void {
    const view = { ...viewOfTime([start, start + duration]), search: "", tab: "flame" };
    if (servedBy === undefined) store.set(view);
    else
      store.set({
        ...view,
        tab: "chart",
        event: recording.header.events[stateEvents(recording)[0]].name,
        thread: threadLabel(threads[servedBy]),
      });
  }

  function isKept({ process, name, servedBy, thread = servedBy }: Span): boolean {
    const { request } = store.state;
    if (kind === "request" && request && request !== name) return false;
    return thread === undefined ? recording.keepsProcess(process) : recording.keepsThread(thread);
  }

  function render(): void {
    const [title, ...rest] = store.state.group.split("=");
    const by = groupable.find((column) => column.title === title);
    const only = by && rest.length ? rest.join("=") : undefined;
    const keeps = search.keeps();
    const rows = recording
      .spansInRange(spans)
      .filter((span) => isKept(span) && (only === undefined || String(by?.key(span)) === only))
      .filter(
        (span) =>
          !store.state.search || groupable.some((column) => keeps(String(column.key(span)))),
      );
    found = rows.length;
    const isGrouped = by !== undefined && only === undefined;
    select.value = isGrouped ? title : "";
    [list.element.hidden, groups.element.hidden] = [isGrouped, !isGrouped];
    const time = lasts ? `, ${seconds(sumOf(rows, ({ duration }) => duration))} in all` : "";
    fill(
      actions,
      only !== undefined && chip(`${title}: ${only}`, () => store.set({ group: title })),
      h("span", "muted", `${integer(found)} listed${time}`),
      kind === "request" &&
        requestCount !== undefined &&
        h(
          "span",
          "note",
          `Only the slowest ${integer(spans.length)} of ${plural(requestCount, "request")} are here`,
        ),
    );
    (isGrouped ? list : groups).element.replaceChildren();
    if (!isGrouped) {
      list.render({ columns, rows, sortedBy: lasts ? "Length" : "Start", pick });
      return;
    }
    groups.render({
      columns: [
        textColumn(title, ({ value }) => value),
        numberColumn("Count", ({ count }) => count, integer),
        ...(lasts ? FIGURES : []).map((name, i) =>
          numberColumn<SpanGroup>(name, ({ figures }) => figures[i], seconds),
        ),
      ],
      rows: groupsOf(rows, by),
      sortedBy: lasts ? "In all" : "Count",
      pick: ({ value }) => store.set({ group: `${title}=${value}` }),
    });
  }

  return { element, render, found: () => plural(found, "row") };
}
