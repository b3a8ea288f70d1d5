import { heatColor, themed } from "./colors";
import { h, prepare } from "./dom";
import { amount } from "./format";
import type { Recording } from "./recording";
import { spread } from "./samples";
import { Memo, type Range } from "./state";
import { AXIS_HEIGHT, drawAxis, roundStep } from "./time_axis";

const HEIGHT = 30;
const MOST_COLUMNS = 180;
const FEWEST_COLUMNS = 20;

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
    const [from, to] = this.recording.window;
    const { left, top, width } = this.canvas.getBoundingClientRect();
    const column = Math.floor((((event.clientX - left) / width) * (to - from)) / this.step);
    const row = Math.floor(((event.clientY - top) / HEIGHT) * this.rows);
    const cell = column * this.rows + Math.min(Math.max(row, 0), this.rows - 1);
    const start = from + Math.min(Math.max(cell, 0), this.cells.length - 1) * this.cellSeconds;
    return [start, Math.min(start + this.cellSeconds, to)];
  }

  describe([start, end]: Range): string {
    const cell = Math.round((start - this.recording.window[0]) / this.cellSeconds);
    const value = amount(this.cells[cell], this.recording.event.unit);
    return `${this.recording.moment(start)} to ${this.recording.moment(end)}: ${value}`;
  }

  draw(width: number, selected: Range | undefined): void {
    const [from, to] = this.recording.window;
    this.cells = this.memo.get([this.recording.tracks(), from, to], () => this.count());
    const context = prepare(this.canvas, width, HEIGHT + AXIS_HEIGHT);
    const scale = width / (to - from);
    const hottest = Math.max(...this.cells);
    const empty = themed("well");
    const height = HEIGHT / this.rows;
    this.cells.forEach((value, cell) => {
      const start = from + cell * this.cellSeconds;
      const slack = this.cellSeconds / 100;
      const column = Math.floor(cell / this.rows);
      const x = Math.round(column * this.step * scale);
      const next = Math.round((column + 1) * this.step * scale);
      const isSelected =
        !selected ||
        (selected[0] < start + this.cellSeconds - slack && start + slack < selected[1]);
      context.globalAlpha = isSelected ? 1 : 0.25;
      context.fillStyle = value ? heatColor(value / hottest) : empty;
      context.fillRect(x, (cell % this.rows) * height, next - x - 1, height - 1);
    });
    context.globalAlpha = 1;
    drawAxis(context, this.recording, [from, to], width, HEIGHT);
  }

  private count(): Float64Array {
    const { recording } = this;
    const { event, window } = recording;
    const length = window[1] - window[0];
    // A cell shorter than two sampling periods shows the timer's beat and not the program's.
    const shortest = event.unit === "ns" ? (2 * event.period) / 1e9 : 0;
    this.rows = 4.5 * shortest * FEWEST_COLUMNS <= length ? 5 : 1;
    this.step = roundStep(Math.max(length / MOST_COLUMNS, 0.9 * this.rows * shortest));
    const cells = new Float64Array(Math.ceil(length / this.cellSeconds - 1e-9));
    const covered: Range = [window[0], window[0] + cells.length * this.cellSeconds];
    for (const track of recording.tracks()) {
      spread(recording.inRange(track, window), covered, cells.length, (cell, weight) => {
        cells[cell] += weight;
      });
    }
    return cells;
  }
}
