import { STATES, themed } from "./colors";
import { type Child, h, prepare } from "./dom";
import { amount, integer, seconds } from "./format";
import type { Span } from "./payload";
import { processLabel, type Recording, threadLabel } from "./recording";
import { spread, type Track } from "./samples";
import { detailText, detailTitle, spanColor, spanKinds, spanTitle } from "./span_kinds";
import { Memo, type Range } from "./state";

export const GUTTER = 210; // For the lanes' names.
const LANE = 17;
const LANES_IN_SIGHT = 5.5; // The half shows that there are more.

/** A thread's samples and marks, or the marks of one kind that belong to whole processes. */
export interface Lane {
  name: string;
  track?: Track;
  total: number;
  spans: Span[];
}

export class Lanes {
  readonly canvas = h("canvas", { ariaLabel: "Thread lanes" });
  private readonly extent = h("div", "extent", this.canvas);
  readonly element = h("div", "lanes", this.extent);
  private readonly memo = new Memo<Lane[]>();
  private lanes: Lane[] = [];
  private selected?: Range;

  constructor(private readonly recording: Recording) {
    this.element.onscroll = () => {
      this.draw(this.selected);
    };
  }

  get plotWidth(): number {
    return Math.max(this.element.clientWidth - GUTTER, 1);
  }

  laneAt(event: MouseEvent): Lane | undefined {
    return this.lanes[Math.floor((event.offsetY + this.element.scrollTop) / LANE)];
  }

  timeAt(event: MouseEvent): number {
    const [from, to] = this.recording.window;
    const x = event.clientX - this.canvas.getBoundingClientRect().left - GUTTER;
    return from + Math.min(Math.max(x / this.plotWidth, 0), 1) * (to - from);
  }

  describe({ name, track, total, spans }: Lane, time: number): Child[] {
    const { threads, processes } = this.recording.header;
    const [from, to] = this.recording.window;
    const slack = (2 * (to - from)) / this.plotWidth;
    const span = spans.find((s) => s.start - slack <= time && time <= s.start + s.duration + slack);
    const thread = track && threads[track.thread];
    return [
      h("b", "", thread ? threadLabel(thread) : name),
      thread && h("div", "", processLabel(processes[thread.process])),
      track && h("div", "", `${amount(total, this.recording.event.unit)} in all`),
      span &&
        h(
          "div",
          "",
          `${span.name}: ${seconds(span.duration)} at ${this.recording.moment(span.start)}`,
        ),
      ...Object.entries(span?.details ?? {}).map(([key, value]) =>
        h("div", "muted", `${detailTitle(key)}: ${detailText(key, value)}`),
      ),
    ];
  }

  draw(selected: Range | undefined): void {
    this.selected = selected;
    this.lanes = this.memo.get([this.recording.tracks()], () => this.collect());
    this.extent.style.height = `${String(this.lanes.length * LANE)}px`;
    const inSight = LANES_IN_SIGHT + this.lanes.filter(({ track }) => !track).length;
    this.element.style.height ||= `${String(Math.min(this.lanes.length, inSight) * LANE)}px`;
    const { clientWidth, clientHeight, scrollTop } = this.element;
    const height = Math.min(clientHeight, this.lanes.length * LANE);
    const context = prepare(this.canvas, clientWidth, height);
    const first = Math.floor(scrollTop / LANE);
    this.lanes.slice(first, first + Math.ceil(height / LANE) + 1).forEach((lane, i) => {
      context.save();
      context.translate(0, (first + i) * LANE - scrollTop);
      this.drawLane(context, lane);
      context.restore();
    });
    if (!selected) return;
    const [left, right] = selected.map((time) => this.x(time));
    context.globalAlpha = 0.72;
    context.fillStyle = themed("surface");
    context.fillRect(GUTTER, 0, left - GUTTER, height);
    context.fillRect(right, 0, clientWidth - right, height);
  }

  private x(time: number): number {
    const [from, to] = this.recording.window;
    return GUTTER + Math.max((time - from) / (to - from), 0) * this.plotWidth;
  }

  private collect(): Lane[] {
    const { recording } = this;
    const marks = new Map<string, Lane>();
    for (const kind of spanKinds(recording.header.spans)) {
      marks.set(kind, { name: spanTitle(kind), total: 0, spans: [] });
    }
    const threads = new Map<number, Lane>();
    for (const track of recording.tracks()) {
      const { name } = recording.header.threads[track.thread];
      threads.set(track.thread, { name, track, total: recording.sum(track), spans: [] });
    }
    for (const span of recording.header.spans) {
      if (span.thread !== undefined) {
        threads.get(span.thread)?.spans.push(span);
      } else if (recording.keepsProcess(span.process)) {
        marks.get(span.kind)?.spans.push(span);
      }
    }
    const marked = [...marks.values()].filter(({ spans }) => spans.length > 0);
    return [...marked, ...[...threads.values()].sort((a, b) => b.total - a.total)];
  }

  private drawLane(context: CanvasRenderingContext2D, lane: Lane): void {
    context.fillStyle = themed("well");
    context.fillRect(GUTTER, 1, this.plotWidth, LANE - 3);
    if (lane.track) this.drawSamples(context, lane.track);
    const mark = themed("mark");
    const [from, to] = this.recording.window;
    for (const { kind, start, duration } of lane.spans) {
      if (start > to || start + duration < from) continue;
      context.fillStyle = spanColor(kind) ?? mark;
      const width = Math.max(this.x(start + duration) - this.x(start), 1.5);
      context.fillRect(this.x(start), 1, width, lane.track ? 4 : LANE - 3);
    }

    const { unit } = this.recording.event;
    context.fillStyle = themed("muted");
    context.textAlign = "right";
    if (lane.track) {
      const total = this.recording.sum(this.recording.inRange(lane.track));
      context.fillText(amount(total, unit), GUTTER - 8, LANE / 2);
    } else {
      const inRange = this.recording.spansInRange(lane.spans);
      context.fillText(integer(inRange.length), GUTTER - 8, LANE / 2);
    }
    context.fillStyle = lane.track ? themed("ink") : (spanColor(lane.spans[0].kind) ?? mark);
    context.textAlign = "left";
    // A pool's threads differ at the end.
    let name = lane.name;
    for (let kept = 24; kept > 4 && context.measureText(name).width > GUTTER - 66; kept -= 2) {
      name = `${lane.name.slice(0, kept / 2)}…${lane.name.slice(-kept / 2)}`;
    }
    context.fillText(name, 0, LANE / 2);
  }

  /** Bars whose height is the share of the time, or of the lane's peak, stacked by state. */
  private drawSamples(context: CanvasRenderingContext2D, track: Track): void {
    const { window, event } = this.recording;
    const length = window[1] - window[0];
    const timed = event.unit === "ns";
    const distinct = timed && event.period ? length / ((4 * event.period) / 1e9) : Infinity;
    const bins = Math.max(Math.floor(Math.min(this.plotWidth / 3, distinct)), 1);
    const byState = STATES.map(() => new Float64Array(bins));
    const sums = new Float64Array(bins);
    spread(this.recording.inRange(track, window), window, bins, (bin, weight, i) => {
      byState[track.rows.state[i]][bin] += weight;
      sums[bin] += weight;
    });
    // A busy thread's bin can lack one tick by chance, and should still look full.
    const full = timed ? Math.max((length / bins) * 1e9 - event.period, 1) : Math.max(...sums);
    const active = themed("active");
    sums.forEach((sum, bin) => {
      if (!sum) return;
      const x = Math.round((bin * this.plotWidth) / bins);
      const width = Math.round(((bin + 1) * this.plotWidth) / bins) - x;
      const height = Math.max(Math.min(sum / full, 1) * (LANE - 3), 2);
      context.fillStyle = active;
      context.fillRect(GUTTER + x, 1, width, LANE - 3);
      let y = LANE - 2;
      STATES.forEach(({ color }, i) => {
        const part = (height * byState[i][bin]) / sum;
        if (!part) return;
        context.fillStyle = color;
        context.fillRect(GUTTER + x, (y -= part), width, part);
      });
    });
  }
}
