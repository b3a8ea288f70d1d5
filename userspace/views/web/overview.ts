import { bar, button, card, type Child, fill, h, type Panel, swatch } from "./dom";
import { amount, integer, percent, plural, rounded, seconds } from "./format";
import { gaugesCard } from "./gauges";
import { processLabel, type Recording } from "./recording";
import { detailText, SETTINGS } from "./span_kinds";
import type { Store } from "./state";
import { usageByProcess } from "./usage";

const MOST_PROCESSES = 25;

/** In the order of Usage.parts. */
const ACTIVITIES = [
  { name: "Application", color: "#34a870" },
  { name: "GC", color: "#8b6fe8" },
  { name: "JIT compiler", color: "#e3b92e" },
  { name: "Kernel", color: "#f0863c" },
];

/** Never rounds up to 100%. */
function completeShare(samples: number, cut: number): string {
  return percent(Math.floor((1000 * (samples - cut)) / samples) / 1000);
}

function facts(...pairs: [label: string, value: string | 0][]): HTMLElement {
  const known = pairs.flatMap(([label, value]) =>
    value ? [h("dt", "", label), h("dd", "", value)] : [],
  );
  return h("dl", "", ...known);
}

function splitCard(store: Store, recording: Recording): Child {
  const { processes, events } = recording.header;
  const cpu = events.findIndex(({ isCpuTime }) => isCpuTime);
  if (cpu < 0) return false;
  const usages = usageByProcess(recording, cpu);
  const rows = usages.slice(0, MOST_PROCESSES).map(({ process, total, parts, samples, cut }) => {
    const label = processLabel(processes[process]);
    const open = (): void => store.set({ process: label, thread: "", zoom: "", tab: "flame" });
    const split = parts.map((part, i): [number, string] => [
      part / usages[0].total,
      ACTIVITIES[i].color,
    ]);
    return h(
      "tr",
      "",
      h(
        "td",
        "text",
        button(label, open, "link"),
        h("span", "muted", processes[process].container),
      ),
      h("td", "", rounded(recording.cores(total))),
      h("td", "split", bar(...split)),
      ...parts.map((part) => h("td", part ? "" : "muted", part ? percent(part / total) : "–")),
      h("td", "", recording.header.knowsCuts ? completeShare(samples, cut) : "unknown"),
    );
  });
  const heads = ACTIVITIES.map(({ name, color }) => h("th", "", swatch(color), name));
  const first = [h("th", "text", "Process"), h("th", "", "Cores"), h("th", "")];
  const head = h("tr", "", ...first, ...heads, h("th", "", "Complete stacks"));
  const rest = usages.length - rows.length;
  return card(
    "CPU by process",
    h("table", "", h("thead", "", head), h("tbody", "", ...rows)),
    rest > 0 && h("p", "muted", `and ${String(rest)} more, each smaller`),
  );
}

function qualityCard(recording: Recording): Child {
  const { header } = recording;
  const usages = usageByProcess(recording, recording.eventId, true);
  const samples = usages.reduce((sum, usage) => sum + usage.samples, 0);
  const cut = usages.reduce((sum, usage) => sum + usage.cut, 0);
  const unsaid = `${header.imported} doesn't say`;
  const lost = Object.entries(header.lost).filter(([, count]) => count > 0);
  const notes = usages.slice(0, MOST_PROCESSES).flatMap(({ process }) => {
    const owner = header.processes[process];
    return owner.notes.map((note) => `${processLabel(owner)}: ${note}`);
  });
  return card(
    "Stack quality",
    facts(
      [
        "Complete",
        header.knowsCuts
          ? samples && `${completeShare(samples, cut)} of ${plural(samples, "sample")}`
          : unsaid,
      ],
      ["Cut", cut && `${integer(cut)}, under [cut: …] in the flame graph`],
      [
        "Lost",
        lost.map(([cause, count]) => `${integer(count)} (${cause})`).join(", ") ||
          (header.imported ? unsaid : "none"),
      ],
    ),
    ...[...header.notes, ...notes].map((note) => h("p", "note", note)),
  );
}

function machineCard({ header }: Recording): Child {
  const { machine, cost } = header;
  return card(
    "Machine",
    facts(
      ["Host", machine.host],
      ["Kernel", `${machine.kernel} ${machine.architecture}`.trim()],
      ["CPUs", machine.cpus && `${String(machine.cpus)} × ${machine.cpuModel || "unknown model"}`],
      ["Memory", machine.memory && amount(machine.memory, "bytes")],
      ["Clock source", machine.clockSource],
      ["Recorded by", `${header.command} ${header.version && `(${header.version})`}`.trim()],
      ["Its cost", cost.cpu && `${seconds(cost.cpu)} of CPU, ${amount(cost.memory, "bytes")}`],
    ),
  );
}

function jvmCard(recording: Recording): Child {
  const jvms = recording.header.processes.flatMap((process, id) => {
    const { jvm } = process;
    if (!jvm || !recording.keepsProcess(id)) return [];
    const about = [`${jvm.name} ${jvm.version}`, `Java frames: ${jvm.mode}`].join(" · ");
    const flags = h("div", "flags", ...jvm.flags.map((flag) => h("code", "", flag)));
    const settings = recording.header.spans.find((s) => s.kind === SETTINGS && s.process === id);
    const values = Object.entries(settings?.details ?? {}).map(([key, value]): [string, string] => [
      key,
      detailText(key, value),
    ]);
    const heap = settings && facts(["Collector", settings.name], ...values);
    return [
      h("div", "jvm", h("b", "", processLabel(process)), h("div", "muted", about), flags, heap),
    ];
  });
  return jvms.length > 0 && card("JVMs", ...jvms);
}

export function overviewPanel(store: Store, recording: Recording): Panel {
  const element = h("div", "overview");
  const render = (): void => {
    const columns = h(
      "div",
      "columns",
      machineCard(recording),
      qualityCard(recording),
      jvmCard(recording),
    );
    fill(element, splitCard(store, recording), columns, gaugesCard(recording));
  };
  return { element, render };
}
