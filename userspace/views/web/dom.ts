import { shortName } from "./names";
import type { State, Store } from "./state";

export type Child = Node | string | false | undefined;

export interface Panel {
  element: HTMLElement;
  render(): void;
  /** What the search found, in a panel that searches something else than stacks. */
  found?(): string;
  /** Goes to the search's next match, or with -1 to the one before. */
  nextMatch?(step: number): void;
}

/** Builds an element. Strings become text nodes: no name from a profile is ever parsed as HTML. */
export function h<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  properties: Partial<HTMLElementTagNameMap[K]> | string,
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  const element = document.createElement(tag);
  if (typeof properties !== "string") Object.assign(element, properties);
  else if (properties) element.className = properties;
  fill(element, ...children);
  return element;
}

export function fill(element: HTMLElement, ...children: Child[]): void {
  element.replaceChildren(...children.filter((child) => child !== false && child !== undefined));
}

export function button(label: string, onclick: () => void, className = ""): HTMLButtonElement {
  return h("button", { onclick, className }, label);
}

/** An active restriction, which a click lifts. */
export function chip(label: string, onclick: () => void): HTMLElement {
  return h(
    "button",
    { className: "chip", title: "Remove", ariaLabel: label, onclick },
    h("span", "", label),
  );
}

/** A function's name. Short of room, it loses its start, which is its package. */
export function frameName(name: string): HTMLElement {
  return h(
    "span",
    { className: shortName(name) === name ? "frame" : "frame qualified", title: name },
    h("bdi", "", name),
  );
}

/** A switch for one field of the state. */
export function toggle(
  store: Store,
  key: keyof State,
  label: Child,
  title: string,
  alsoSet: Partial<State> = {},
): HTMLElement {
  const box = h("input", { type: "checkbox" });
  box.onchange = () => store.set({ ...alsoSet, [key]: box.checked ? "1" : "" });
  const update = (): boolean => (box.checked = store.state[key] === "1");
  store.listen(update);
  update();
  return h("label", { className: "toggle", title }, box, label);
}

const FOCUSABLE = "a, button, input, select, summary, [tabindex]";

/** If `redraw` replaces the focused element, what stands in its place gets the focus. */
export function keepingFocus(redraw: () => void): void {
  const focused = document.activeElement;
  const places: [around: Element, index: number][] = [];
  for (let around = focused?.parentElement; focused && around; around = around.parentElement) {
    places.push([around, [...around.querySelectorAll(FOCUSABLE)].indexOf(focused)]);
  }
  redraw();
  if (focused === document.body || document.activeElement !== document.body) return;
  for (const [around, index] of places.filter(([each]) => each.isConnected)) {
    const all = [...around.querySelectorAll<HTMLElement>(FOCUSABLE)];
    const [near] = all.slice(Math.min(index, all.length - 1));
    const same = (each: Element): boolean =>
      each.tagName === focused?.tagName && each.textContent === focused.textContent;
    const heirs = [...all.filter((each) => each === near && same(each)), ...all.filter(same), near];
    for (const heir of all.length ? [...heirs, ...all] : []) {
      heir.focus({ preventScroll: true });
      if (document.activeElement === heir) return;
    }
  }
}

/** The triangle of something that opens. */
export function twisty(): HTMLElement {
  return h("i", { className: "twisty", ariaHidden: "true" });
}

export function swatch(color: string): HTMLElement {
  const element = h("i", "swatch");
  element.style.background = color;
  return element;
}

/** A bar made of coloured shares, each from 0 to 1. */
export function bar(...parts: [share: number, color: string][]): HTMLElement {
  const element = h("div", "bar");
  for (const [share, color] of parts) {
    const part = element.appendChild(swatch(color));
    part.style.width = `${String(100 * share)}%`;
  }
  return element;
}

export function card(title: string, ...children: Child[]): HTMLElement {
  return h("section", { className: "card", ariaLabel: title }, h("h2", "", title), ...children);
}

/** A row of buttons for one field of the state. */
export function choice(
  store: Store,
  key: keyof State,
  options: [value: string, label: string, hint?: string][],
  alsoSet: Partial<State> = {},
): HTMLElement {
  const buttons = options.map(([value, label, title = ""]) =>
    h("button", { title, onclick: () => store.set({ ...alsoSet, [key]: value }) }, label),
  );
  const update = (): void => {
    buttons.forEach((b, i) => (b.ariaPressed = String(store.state[key] === options[i][0])));
  };
  store.listen(update);
  update();
  return h("div", { className: "choice", role: "group", ariaLabel: key }, ...buttons);
}

/** Sizes a canvas for the screen's density, and gives its cleared context. */
export function prepare(
  canvas: HTMLCanvasElement,
  width: number,
  height: number,
): CanvasRenderingContext2D {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.width = `${String(width)}px`;
  canvas.style.height = `${String(height)}px`;
  const context = canvas.getContext("2d");
  if (!context) throw new Error("this browser has no canvas");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `11.5px ${getComputedStyle(document.body).fontFamily}`;
  context.letterSpacing = "0.01px"; // Any spacing turns off ligatures, which garble 0x1a40.
  context.textBaseline = "middle";
  return context;
}

const tip = h("div", { className: "tooltip", role: "tooltip", hidden: true });

export function showTooltip(at: MouseEvent, ...children: Child[]): void {
  fill(tip, ...children);
  tip.hidden = false;
  document.body.append(tip);
  const left = Math.min(at.clientX + 14, innerWidth - tip.offsetWidth - 20);
  const fitsBelow = at.clientY + tip.offsetHeight + 24 < innerHeight;
  const top = fitsBelow ? at.clientY + 18 : at.clientY - tip.offsetHeight - 10;
  tip.style.translate = `${String(Math.max(left, 0))}px ${String(top)}px`;
}

export function hideTooltip(): void {
  tip.hidden = true;
}
