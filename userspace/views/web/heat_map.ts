import { heatColor, themed } from "./colors";
import { h, prepare } from "./dom";
import { amount } from "./format";
import type { Recording } from "./recording";
import { Memo, type Range } from "./state";

const HEIGHT = 50;
const AXIS_HEIGHT = 18;
const MOST_COLUMNS = 180;
const STEPS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];

function roundStep(least: number): number {
  return STEPS.find((step) => step >= least) ?? Math.ceil(least / 3600) * 3600;
}

/** Time runs down each column and then across, so that work which repeats shows as a pattern. */
export class HeatMap {
  readonly canvas = h("canvas", { ariaLabel: "Heat map" });
  private readonly memo = new Memo<Float64Array>();
  private cells: Float64Array = new Float64Array();
  private step = 1; // A column's seconds.
  private rows = 1;

  constructor(private readonly recording: Recording) {}

  private get cellSeconds(): number {
    return this.step / this.rows;
  }

  /** The time of the cell under the pointer. */
  cellAt(event: MouseEvent): Range {
    const { from, to } = this.recording.header;
    const { left, top, width } = this.canvas.getBoundingClientRect();
    const column = Math.floor((((event.clientX - left) / width) * (to - from)) / this.step);
    const row = Math.floor(((event.clientY - top) / HEIGHT) * this.rows);
    const cell = column * this.rows + Math.min(Math.max(row, 0), this.rows - 1);
    const start = from + Math.min(Math.max(cell, 0), this.cells.length - 1) * this.cellSeconds;
    return [start, start + this.cellSeconds];
  }

  describe([start, end]: Range): string {
    const cell = Math.round((start - this.recording.header.from) / this.cellSeconds);
    const value = amount(this.cells[cell], this.recording.event.unit);
    return `${this.recording.moment(start)} to ${this.recording.moment(end)}: ${value}`;
  }

  draw(width: number, selected: Range | undefined): void {
    const { from, to, clock, startedAt } = this.recording.header;
    this.cells = this.memo.get([this.recording.tracks()], () => this.count());
    const context = prepare(this.canvas, width, HEIGHT + AXIS_HEIGHT);
    const scale = width / (to - from);
    const hottest = Math.max(...this.cells);
    const empty = themed("well");
    const height = HEIGHT / this.rows;
    this.cells.forEach((value, cell) => {
      const middle = from + (cell + 0.5) * this.cellSeconds;
      const column = Math.floor(cell / this.rows);
      const x = Math.round(column * this.step * scale);
      const next = Math.round((column + 1) * this.step * scale);
      context.globalAlpha = !selected || (selected[0] <= middle && middle < selected[1]) ? 1 : 0.25;
      context.fillStyle = value ? heatColor(value / hottest) : empty;
      context.fillRect(x, (cell % this.rows) * height, next - x - 1, height - 1);
    });

    context.globalAlpha = 1;
    context.fillStyle = themed("muted");
    const every = roundStep((clock ? 120 : 90) / scale);
    const origin = clock ? startedAt : 0; // So that marks fall on whole minutes of the clock.
    for (
      let tick = Math.ceil((origin + from) / every);
      (origin + to - tick * every) * scale > 44;
      tick++
    ) {
      const time = tick * every - origin;
      const x = Math.round((time - from) * scale);
      context.fillRect(x, HEIGHT + 2, 1, 11);
      context.fillText(this.recording.moment(time), x + 4, HEIGHT + 9);
    }
  }

  private count(): Float64Array {
    const { header, event } = this.recording;
    const length = header.to - header.from;
    // A cell shorter than two sampling periods shows the timer's beat and not the program's.
    const shortest = event.unit === "ns" ? (2 * event.period) / 1e9 : 0;
    this.step = roundStep(Math.max(length / MOST_COLUMNS, 4.5 * shortest));
    this.rows = this.step >= 10 * shortest ? 10 : 5;
    const perSecond = 1 / this.cellSeconds;
    const cells = new Float64Array(Math.ceil(length * perSecond));
    const add = (cell: number, weight: number): void => {
      cells[cell] += weight;
    };
    for (const track of this.recording.tracks()) {
      for (let i = track.start; i < track.end; i++) {
        this.recording.spread(i, perSecond, cells.length, add);
      }
    }
    return cells;
  }
}
