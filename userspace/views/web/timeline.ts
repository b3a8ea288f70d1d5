import { STATES } from "./colors";
import { fill, h, hideTooltip, type Panel, showTooltip, swatch } from "./dom";
import { plural } from "./format";
import { HeatMap } from "./heat_map";
import { GUTTER, Lanes } from "./lanes";
import { type Recording, threadLabel } from "./recording";
import { Memo, type Range, type Store } from "./state";

const LEAST_DRAG_PIXELS = 4;

/** The heat map and the lanes, which share a time axis and a selected range. */
export function timeline(store: Store, recording: Recording): Panel {
  const heat = new HeatMap(recording);
  const lanes = new Lanes(recording);
  const caption = h("div", "caption");
  const statesSeen = new Memo<Set<number>>();
  caption.style.width = `${String(GUTTER)}px`;

  function draw(selected: Range | undefined): void {
    lanes.draw(selected);
    heat.draw(lanes.plotWidth, selected);
  }

  function select(range: Range | undefined): void {
    store.set({ range: range?.map((time) => Number(time.toFixed(4))).join("..") ?? "" });
    draw(store.range());
  }

  function track(
    canvas: HTMLCanvasElement,
    timeAt: (event: MouseEvent) => Range,
    hover: (event: MouseEvent) => void,
    click: (event: MouseEvent) => void,
  ): void {
    let down: MouseEvent | undefined;
    const dragged = (event: MouseEvent): Range | undefined => {
      if (!down || Math.hypot(event.x - down.x, event.y - down.y) < LEAST_DRAG_PIXELS) return;
      const times = [...timeAt(down), ...timeAt(event)];
      return [Math.min(...times), Math.min(Math.max(...times), recording.header.to)];
    };
    canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      down = event;
      canvas.setPointerCapture(event.pointerId);
      hideTooltip();
    };
    canvas.onpointermove = (event) => {
      if (down) draw(dragged(event));
      else hover(event);
    };
    canvas.onpointerup = (event) => {
      const range = dragged(event);
      if (range) select(range);
      else if (down) click(event);
      down = undefined;
    };
    canvas.onpointercancel = () => (down = undefined);
    canvas.onpointerleave = hideTooltip;
  }

  track(
    heat.canvas,
    (event) => heat.cellAt(event),
    (event) => showTooltip(event, heat.describe(heat.cellAt(event))),
    () => select(undefined),
  );
  track(
    lanes.canvas,
    (event) => [lanes.timeAt(event), lanes.timeAt(event)],
    (event) => {
      const lane = lanes.laneAt(event);
      lanes.canvas.style.cursor = event.offsetX < GUTTER ? "pointer" : "";
      if (lane) showTooltip(event, ...lanes.describe(lane, lanes.timeAt(event)));
    },
    (event) => {
      const thread = lanes.laneAt(event)?.track?.thread;
      if (event.offsetX >= GUTTER || thread === undefined) {
        select(undefined);
        return;
      }
      const label = threadLabel(recording.header.threads[thread]);
      store.set({ thread: store.state.thread === label ? "" : label, zoom: "" });
    },
  );
  new ResizeObserver(() => lanes.draw(store.range())).observe(lanes.element);

  function render(): void {
    const tracks = recording.tracks();
    const seen = statesSeen.get([tracks], () => {
      let bits = 0;
      for (const { start, end } of tracks) {
        for (let i = start; i < end; i++) bits |= 1 << recording.state[i];
      }
      return new Set(STATES.map((_, state) => state).filter((state) => bits & (1 << state)));
    });
    const legend = [...seen].map((i) => h("span", "", swatch(STATES[i].color), STATES[i].name));
    fill(
      caption,
      h("b", "", plural(tracks.length, "thread")),
      seen.size > 1 ? h("div", "legend", ...legend) : h("div", "muted", "Drag to select a range"),
    );
    draw(store.range());
  }

  return {
    element: h("div", "timeline", h("div", "heat", caption, heat.canvas), lanes.element),
    render,
  };
}
