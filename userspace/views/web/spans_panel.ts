import { h, type Panel } from "./dom";
import { seconds } from "./format";
import type { Span } from "./payload";
import { processLabel, type Recording, threadLabel } from "./recording";
import { detailText, detailTitle } from "./span_kinds";
import type { Store } from "./state";
import { type Column, Table } from "./table";

const AROUND_AN_INSTANT = 0.05; // Seconds.

function textColumn(title: string, text: (span: Span) => string): Column<Span> {
  return {
    title,
    text: true,
    key: text,
    cell: (span) => [h("span", { title: text(span) }, text(span))],
  };
}

/** A column of numbers sorts as numbers. */
function detailColumn(key: string, spans: Span[]): Column<Span> {
  const value = ({ details }: Span): string => (Object.hasOwn(details, key) ? details[key] : "");
  if (!spans.every((span) => /^\d*$/.test(value(span)))) return textColumn(detailTitle(key), value);
  return {
    title: detailTitle(key),
    key: (span) => Number(value(span)),
    cell: (span) => [detailText(key, value(span))],
  };
}

/** The spans of one kind, such as GC pauses, with a column per detail. A row selects its time. */
export function spansPanel(store: Store, recording: Recording, kind: string): Panel {
  const { processes, threads } = recording.header;
  const spans = recording.header.spans.filter((span) => span.kind === kind);
  const rank = (key: string): number => Number(key.endsWith("_after"));
  const keys = new Set(spans.flatMap((span) => Object.keys(span.details)));
  const details = [...keys].sort().sort((a, b) => rank(a) - rank(b));
  const columns: Column<Span>[] = [
    textColumn("Name", ({ name }) => name),
    textColumn("Where", ({ process, thread }) =>
      thread === undefined ? processLabel(processes[process]) : threadLabel(threads[thread]),
    ),
    ...details.map((key) => detailColumn(key, spans)),
    { title: "Start", key: ({ start }) => start, cell: ({ start }) => [recording.moment(start)] },
  ];
  const lasts = spans.some(({ duration }) => duration > 0);
  if (lasts) {
    columns.push({
      title: "Length",
      key: ({ duration }) => duration,
      cell: ({ duration }) => [seconds(duration)],
    });
  }
  const table = new Table<Span>(store);

  function render(): void {
    const rows = recording
      .spansInRange(spans)
      .filter(({ process, thread }) =>
        thread === undefined ? recording.keepsProcess(process) : recording.keepsThread(thread),
      );
    const pick = ({ start, duration }: Span): void => {
      const margin = duration ? 0 : AROUND_AN_INSTANT;
      const range = [Math.max(start - margin, 0), start + duration + margin]
        .map((time) => Number(time.toFixed(6)))
        .join("..");
      store.set({ tab: "flame", zoom: "", range });
    };
    table.render({ columns, rows, sortedBy: lasts ? "Length" : "Start", pick });
  }

  return { element: table.element, render };
}
