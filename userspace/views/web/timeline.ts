import { STATES } from "./colors";
import { fill, h, type Panel, showTooltip, swatch, twisty } from "./dom";
import { plural } from "./format";
import { HeatMap } from "./heat_map";
import { GUTTER, Lanes } from "./lanes";
import { type Recording, threadLabel } from "./recording";
import { Memo, parseRange, type Range, rangeText, type Store } from "./state";
import { watchPointer } from "./time_axis";

/** The heat map and the lanes, which share a time axis and a selected range. */
export function timeline(store: Store, recording: Recording): Panel {
  const heat = new HeatMap(recording);
  const lanes = new Lanes(recording);
  const opener = h("button", { className: "link opener", title: "Show a lane for each thread" });
  const hint = h("div", "");
  const caption = h("div", "caption", opener, hint);
  const element = h("div", "timeline", h("div", "heat", caption, heat.canvas), lanes.element);
  const statesSeen = new Memo<number>();
  caption.style.width = `${String(GUTTER)}px`;
  opener.onclick = () => store.set({ lanes: store.state.lanes ? "" : "1" });

  function draw(selected = parseRange(store.state.range)): void {
    lanes.element.hidden = !store.state.lanes;
    if (store.state.lanes) lanes.draw(selected);
    heat.draw(store.state.lanes ? lanes.plotWidth : element.clientWidth - GUTTER, selected);
  }

  function select(range?: Range): void {
    store.set({ range: range ? rangeText(range) : "" });
    draw();
  }

  watchPointer(heat.canvas, {
    timeAt: (event) => heat.cellAt(event),
    hover: (event) => showTooltip(event, heat.describe(heat.cellAt(event))),
    click: () => select(),
    preview: draw,
    select,
  });
  watchPointer(lanes.canvas, {
    timeAt: (event) => [lanes.timeAt(event), lanes.timeAt(event)],
    hover: (event) => {
      const lane = lanes.laneAt(event);
      lanes.canvas.style.cursor = event.offsetX < GUTTER ? "pointer" : "";
      if (lane) showTooltip(event, ...lanes.describe(lane, lanes.timeAt(event)));
    },
    click: (event) => {
      const thread = lanes.laneAt(event)?.track?.thread;
      if (event.offsetX >= GUTTER || thread === undefined) {
        select();
        return;
      }
      const label = threadLabel(recording.header.threads[thread]);
      store.set({ thread: store.state.thread === label ? "" : label, zoom: "" });
    },
    preview: draw,
    select,
  });
  new ResizeObserver(() => {
    if (store.state.lanes) lanes.draw(parseRange(store.state.range));
  }).observe(lanes.element);

  function legend(): HTMLElement[] {
    const tracks = recording.tracks();
    const seen = statesSeen.get([tracks], () => {
      let bits = 0;
      for (const { rows, start, end } of tracks) {
        for (let i = start; i < end; i++) bits |= 1 << rows.state[i];
      }
      return bits;
    });
    return STATES.filter((_, state) => seen & (1 << state)).map(({ name, color }) =>
      h("span", "", swatch(color), name),
    );
  }

  function render(): void {
    const states = store.state.lanes ? legend() : [];
    opener.ariaExpanded = String(store.state.lanes !== "");
    fill(opener, twisty(), plural(recording.tracks().length, "thread"));
    hint.className = states.length > 1 ? "legend" : "muted";
    fill(hint, ...(states.length > 1 ? states : ["Drag to select a range"]));
    draw();
  }

  return { element, render };
}
