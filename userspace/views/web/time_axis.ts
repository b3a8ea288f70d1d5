import { themed } from "./colors";
import { hideTooltip } from "./dom";
import type { Recording } from "./recording";
import type { Range } from "./state";

export const AXIS_HEIGHT = 16;
const LEAST_DRAG_PIXELS = 4;
const SHORT_STEPS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5];
const STEPS = [...SHORT_STEPS, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];

export function roundStep(least: number): number {
  return STEPS.find((step) => step >= least) ?? Math.ceil(least / 3600) * 3600;
}

export function drawAxis(
  context: CanvasRenderingContext2D,
  recording: Recording,
  [from, to]: Range,
  width: number,
  top: number,
): void {
  const { clock, startedAt } = recording.header;
  const scale = width / (to - from);
  const every = roundStep((clock ? 120 : 90) / scale);
  const origin = clock ? startedAt : 0; // So that marks fall on whole minutes of the clock.
  context.fillStyle = themed("muted");
  for (
    let tick = Math.ceil((origin + from) / every);
    (origin + to - tick * every) * scale > 44;
    tick++
  ) {
    const time = tick * every - origin;
    const x = Math.round((time - from) * scale);
    context.fillRect(x, top + 2, 1, 11);
    context.fillText(recording.moment(time), x + 4, top + 9);
  }
}

export interface TimeGestures {
  timeAt(event: MouseEvent): Range;
  hover(event: MouseEvent): void;
  click(event: MouseEvent): void;
  preview(range: Range | undefined): void;
  select(range: Range): void;
}

/** Tells a drag over a time axis from a click. */
export function watchPointer(canvas: HTMLCanvasElement, gestures: TimeGestures): void {
  let down: MouseEvent | undefined;
  const dragged = (event: MouseEvent): Range | undefined => {
    if (!down || Math.hypot(event.x - down.x, event.y - down.y) < LEAST_DRAG_PIXELS) return;
    const times = [...gestures.timeAt(down), ...gestures.timeAt(event)];
    const [from, to] = [Math.min(...times), Math.max(...times)].map((time) =>
      Number(time.toFixed(4)),
    );
    return from < to ? [from, to] : undefined;
  };
  canvas.onpointerdown = (event) => {
    if (event.button !== 0) return;
    down = event;
    canvas.setPointerCapture(event.pointerId);
    hideTooltip();
  };
  canvas.onpointermove = (event) => {
    if (down) gestures.preview(dragged(event));
    else gestures.hover(event);
  };
  canvas.onpointerup = (event) => {
    const range = dragged(event);
    if (range) gestures.select(range);
    else if (down) gestures.click(event);
    down = undefined;
  };
  canvas.onpointercancel = () => (down = undefined);
  canvas.onpointerleave = hideTooltip;
}
