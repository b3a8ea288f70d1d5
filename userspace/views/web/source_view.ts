import { type Child, h } from "./dom";
import { percent } from "./format";
import type { FunctionDetails } from "./function_stats";
import type { Source } from "./payload";
import type { Recording } from "./recording";
import { addTo, groupBy } from "./sums";

const LINES_AROUND = 4;

function listing(
  source: Source,
  costs: Map<number, number>,
  selfCosts: Map<number, number>,
  total: number,
): HTMLElement {
  const near = [...costs.keys()].flatMap((line) =>
    Array.from({ length: 2 * LINES_AROUND + 1 }, (_, i) => line - LINES_AROUND + i),
  );
  const numbers = [...new Set(near)]
    .filter((line) => source.lines[line] !== undefined)
    .sort((a, b) => a - b);
  const texts = numbers.map((line) => source.lines[line] ?? "");
  const indent = Math.min(
    ...texts.map((text) => text.search(/\S/)).filter((column) => column >= 0),
  );
  const share = (cost = 0): string => (cost > 0 ? percent(cost / total) : "");
  const rows = numbers.map((line, i) => {
    const cells = [share(costs.get(line)), share(selfCosts.get(line)), String(line)].map((text) =>
      h("td", "", text),
    );
    const row = h(
      "tr",
      i > 0 && numbers[i - 1] < line - 1 ? "gap" : "",
      ...cells,
      h("td", "line", texts[i].slice(indent)),
    );
    const heat = (costs.get(line) ?? 0) / total;
    if (heat > 0) row.style.background = `hsl(20 95% 55% / ${String(0.08 + 0.37 * heat)})`;
    return row;
  });
  const head = h(
    "tr",
    "",
    h("th", "", "Total"),
    h("th", "", "Self"),
    h("th", ""),
    h("th", "line", source.path),
  );
  return h("div", "source", h("table", "", h("thead", "", head), h("tbody", "", ...rows)));
}

/** A function's lines with their shares of its total, if the page has its source. */
export function sourceView(
  { code, tree }: Recording,
  { frames, selfByFrame }: FunctionDetails,
  total: number,
): Child {
  const listings = [...groupBy([...frames.keys()], (frame) => code.sourceOf(frame))].flatMap(
    ([source, inFile]) => {
      if (!source) return [];
      const [costs, selfCosts] = [frames, selfByFrame].map((byFrame) => {
        const byLine = new Map<number, number>();
        for (const frame of inFile)
          addTo(byLine, tree.describe(frame).line, byFrame.get(frame) ?? 0);
        return byLine;
      });
      return [listing(source, costs, selfCosts, total)];
    },
  );
  return (
    listings.length > 0 && h("section", { ariaLabel: "Source" }, h("h3", "", "Source"), ...listings)
  );
}
