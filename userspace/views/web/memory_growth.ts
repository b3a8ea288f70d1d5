import { type Child, h } from "./dom";
import { amount } from "./format";
import { processLabel, type Recording } from "./recording";

const EXPLAINED = ["memory.heap", "memory.metaspace", "memory.code_cache"];
const LEAST_GROWTH = 1 << 20;

/** For each JVM that grew, how much of that its own accounts leave unexplained. */
export function unexplainedGrowth(recording: Recording): Child[] {
  const [from, to] = recording.range;
  const { gauges, processes } = recording.header;
  return gauges.map(({ name, process }) => {
    if (name !== "memory.code_cache" || process === undefined) return false;
    if (!recording.keepsProcess(process)) return false;
    const growth = (part: string): number => {
      const gauge = gauges.find((other) => other.process === process && other.name === part);
      const values = gauge?.values.filter((_, i) => from < gauge.times[i] && gauge.times[i] <= to);
      return (values?.at(-1) ?? 0) - (values?.at(0) ?? 0);
    };
    const grown = growth("memory.rss");
    const rest = EXPLAINED.reduce((left, part) => left - Math.max(growth(part), 0), grown);
    return (
      rest >= LEAST_GROWTH &&
      h(
        "p",
        "note",
        `${processLabel(processes[process])} grew by ${amount(grown, "bytes")}. Its heap, ` +
          `metaspace and code cache leave ${amount(rest, "bytes")} unexplained: native memory ` +
          "(see -e leaks), thread stacks, or heap pages in use for the first time.",
      )
    );
  });
}
