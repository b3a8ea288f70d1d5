import { amount, percent, rounded, signed } from "./format";
import type { Columns, DiffHeader } from "./payload";
import type { State } from "./state";
import { Tree, type Weights } from "./tree";

/** The self or the total values of the ranked functions. */
export interface Changes {
  before: Float64Array;
  after: Float64Array;
  rateSignificant: Uint32Array;
  shareSignificant: Uint32Array;
}

/** A way to compare the sides: by what they use, or by share of their own total. */
export interface Measure {
  before: number; // Turns a value into the measure.
  after: number;
  format: (value: number) => string;
  formatChange: (value: number) => string;
}

export class Comparison {
  readonly tree: Tree;
  readonly before: Weights;
  readonly after: Weights;
  readonly ranked: Uint32Array;
  readonly self: Changes;
  readonly total: Changes;
  readonly rate: Measure;
  readonly share: Measure;

  constructor(
    readonly header: DiffHeader,
    columns: Columns,
  ) {
    this.tree = new Tree(header.functions, header.places, columns);
    const nodes = columns.ids();
    const side = (): Weights => {
      const self = new Float64Array(this.tree.size);
      columns.weights().forEach((weight, i) => (self[nodes[i]] += weight));
      return this.tree.weigh(self);
    };
    const changes = (): Changes => ({
      before: columns.weights(),
      after: columns.weights(),
      rateSignificant: columns.ids(),
      shareSignificant: columns.ids(),
    });
    this.before = side();
    this.after = side();
    this.ranked = columns.ids();
    this.self = changes();
    this.total = changes();

    const format = (value: number): string => formatRate(value, header.unit);
    this.rate = {
      before: header.before.rate,
      after: header.after.rate,
      format,
      formatChange: format,
    };
    this.share = {
      before: 1 / (this.before.total[0] || 1),
      after: 1 / (this.after.total[0] || 1),
      format: percent,
      formatChange: (value) => `${(100 * value).toFixed(1)} points`,
    };
  }

  /** The flame graph from a function, with the widths of the side that has more of it. */
  stacksOf(name: string, by: "callers" | "callees"): Partial<State> {
    const row = this.ranked.indexOf(this.tree.find(name));
    const shrank = change(this.rate, this.total.before[row], this.total.after[row]) < 0;
    return { tab: "flame", focus: name, by, zoom: "", width: shrank ? "before" : "after" };
  }
}

function formatRate(value: number, unit: string): string {
  const [what, per = ""] = unit.split(/(?=\/)/);
  if (what === "ns" || what === "bytes") return amount(value, what) + per;
  if (what === "count") return per ? rounded(value) + per : amount(value, what);
  return `${value.toFixed(value < 10 ? 3 : 1)} ${unit}`;
}

export function change(measure: Measure, before: number, after: number): number {
  return after * measure.after - before * measure.before;
}

export function describe(measure: Measure, before: number, after: number): string {
  const values = [before * measure.before, after * measure.after].map(measure.format).join(" → ");
  return `${values} (${signed(change(measure, before, after), measure.formatChange)})`;
}
