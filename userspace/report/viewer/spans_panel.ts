import { h, type Panel } from "./dom";
import { moment, seconds } from "./format";
import type { Span } from "./payload";
import { processLabel, type Recording, threadLabel } from "./recording";
import type { Store } from "./state";
import { type Column, Table } from "./table";

function textColumn(title: string, text: (span: Span) => string): Column<Span> {
  return {
    title,
    text: true,
    key: text,
    cell: (span) => [h("span", { title: text(span) }, text(span))],
  };
}

/** The spans of one kind, such as GC pauses, with a column per detail. A row selects its time. */
export function spansPanel(store: Store, recording: Recording, kind: string): Panel {
  const { processes, threads } = recording.header;
  const spans = recording.header.spans.filter((span) => span.kind === kind);
  const details = new Set(spans.flatMap((span) => Object.keys(span.details)));
  const columns: Column<Span>[] = [
    textColumn("Name", ({ name }) => name),
    textColumn("Where", ({ process, thread }) =>
      thread === undefined ? processLabel(processes[process]) : threadLabel(threads[thread]),
    ),
    ...[...details].map((key) =>
      textColumn(key, (span) => (Object.hasOwn(span.details, key) ? span.details[key] : "")),
    ),
    { title: "Start", key: ({ start }) => start, cell: ({ start }) => [moment(start)] },
    {
      title: "Length",
      key: ({ duration }) => duration,
      cell: ({ duration }) => [seconds(duration)],
    },
  ];
  const table = new Table<Span>(store);

  function render(): void {
    const [from, to] = recording.range;
    const rows = spans.filter(({ start, duration, process, thread }) => {
      if (start >= to || start + duration < from) return false;
      return thread === undefined ? recording.keepsProcess(process) : recording.keepsThread(thread);
    });
    const pick = ({ start, duration }: Span): void => {
      const range = [start, start + duration].map((time) => Number(time.toFixed(6))).join("..");
      store.set({ tab: "flame", zoom: "", range });
    };
    table.render({ columns, rows, sortedBy: "Length", pick });
  }

  return { element: table.element, render };
}
