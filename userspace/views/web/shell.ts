import { isDark } from "./colors";
import { button, type Child, choice, fill, h, hideTooltip, type Panel } from "./dom";
import type { Search } from "./search";
import type { Store } from "./state";

const SHORTCUTS = [
  ["/", "Search"],
  ["1 to 9", "Switch tabs"],
  ["Arrows", "Move through the flame graph or a table"],
  ["Enter", "Zoom in, or pick a row"],
  ["Backspace", "Zoom out one level"],
  ["Esc", "Clear the search, then the zoom, then the range"],
  ["c", "By callers or by callees"],
  ["i", "Turn the flame graph over"],
  ["d", "Details of the frame under the pointer"],
  ["t", "Light or dark"],
];

export interface Page {
  title: string;
  subtitle: string;
  headerControls?: Child;
  top: Child[];
  tabs: [key: string, label: string, panel: Panel][];
  search: Search;
  render(): void; // Everything outside the tabs.
}

function setDark(dark: boolean): void {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
}

function helpDialog(): HTMLDialogElement {
  const rows = SHORTCUTS.flatMap(([key, effect]) => [
    h("dt", "", h("kbd", "", key)),
    h("dd", "", effect),
  ]);
  const dialog = h("dialog", "", h("h2", "", "Keyboard"), h("dl", "", ...rows));
  dialog.onclick = () => dialog.close();
  return dialog;
}

function escape(store: Store): void {
  const { search, zoom, focus } = store.state;
  if (search) store.set({ search: "" });
  else if (zoom || focus) store.set(zoom ? { zoom: "" } : { focus: "" });
  else store.set({ range: "" });
}

/** The frame around a page: header, tabs, theme and keyboard. */
export function showPage(store: Store, page: Page): void {
  const help = helpDialog();
  const content = h("div", "content");

  function render(): void {
    const [, , panel] = page.tabs.find(([key]) => key === store.state.tab) ?? page.tabs[0];
    if (content.firstChild !== panel.element) fill(content, panel.element);
    hideTooltip();
    page.render();
    panel.render();
  }

  function showTheme(dark: boolean): void {
    setDark(dark);
    render();
  }

  function press(key: string): boolean {
    const { by, root } = store.state;
    const tab = /^[1-9]$/.test(key) && page.tabs.at(Number(key) - 1);
    if (tab) store.set({ tab: tab[0] });
    else if (key === "/") page.search.input.select();
    else if (key === "?") help.showModal();
    else if (key === "Escape") escape(store);
    else if (key === "c") store.set({ by: by === "callers" ? "callees" : "callers", zoom: "" });
    else if (key === "i") store.set({ root: root === "top" ? "bottom" : "top" });
    else if (key === "t") showTheme(!isDark());
    else return false;
    return true;
  }

  const tabs = choice(
    store,
    "tab",
    page.tabs.map(([key, label]) => [key, label]),
  );
  const header = h(
    "header",
    "",
    h("span", "brand", "jvmbpf"),
    h("h1", "", page.title),
    h("span", "subtitle", page.subtitle),
    page.headerControls,
    button("Theme", () => showTheme(!isDark()), "quiet"),
    button("Keys", () => help.showModal(), "quiet"),
  );
  const work = h("section", "work", h("nav", "", tabs, page.search.element), content);
  document.title = `${page.title} · jvmbpf`;
  fill(document.body, header, h("main", "", ...page.top, work), help);

  const focusGraph = (): void => content.querySelector("canvas")?.focus({ preventScroll: true });
  addEventListener("keydown", (event) => {
    if (help.open || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target === page.search.input) {
      if (event.key === "Enter" || event.key === "Escape") page.search.input.blur();
      if (event.key === "Enter" || event.key === "Escape") focusGraph();
      if (event.key === "Escape") store.set({ search: "" });
    } else if (!(event.target instanceof HTMLSelectElement) && press(event.key)) {
      event.preventDefault();
    }
  });
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.onchange = () => showTheme(system.matches);
  store.listen(render);
  showTheme(system.matches);
  focusGraph();
  // The panel's size also changes with the window, the lanes' height and wrapped controls.
  let size = [content.clientWidth, content.clientHeight].join();
  new ResizeObserver(() => {
    if (size !== (size = [content.clientWidth, content.clientHeight].join()))
      requestAnimationFrame(render);
  }).observe(content);
}
