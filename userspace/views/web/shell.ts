import { isDark } from "./colors";
import { button, type Child, choice, fill, h, hideTooltip, keepingFocus, type Panel } from "./dom";
import { COMMON_TESTS, type LinkTests, oneOf, wrongFields } from "./link_check";
import type { Search } from "./search";
import type { Store } from "./state";

const SHORTCUTS = [
  ["/", "Search"],
  ["n, N", "Next or previous match. In the search box, Enter or Shift and Enter"],
  ["1 to 9", "Switch tabs"],
  ["Arrows", "Move through a graph or a table, and open or close a row of the call tree"],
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
  scope?: Child[]; // The filters.
  linkTests?: LinkTests;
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
  const { search, zoom, focus, range } = store.state;
  if (search) store.set({ search: "" });
  else if (zoom || focus) store.set(zoom ? { zoom: "" } : { focus: "" });
  else store.set(range ? { range: "" } : { window: "" });
}

/** Says what in the URL means nothing in this page. */
function linkNotice(store: Store, page: Page): Child[] {
  const { state } = store;
  const tab = oneOf(...page.tabs.map(([key]) => key));
  const wrong = wrongFields(state, { ...COMMON_TESTS, tab, ...page.linkTests });
  const parts = [...wrong.map((key) => `${key}=${state[key]}`), ...store.unknownKeys()];
  if (parts.length === 0) return [];
  const text = `The link has ${parts.map((part) => `“${part.slice(0, 200)}”`).join(", ")}, which means nothing in this report. `;
  return [text, button("Drop that", () => store.reset(wrong), "link")];
}

/** The frame around a page: header, tabs, theme and keyboard. */
export function showPage(store: Store, page: Page): void {
  const help = helpDialog();
  const content = h("div", "content");

  const notice = h("p", { className: "note", role: "alert" });

  function draw(): void {
    fill(notice, ...linkNotice(store, page));
    notice.hidden = !notice.firstChild;
    const [, , panel] = page.tabs.find(([key]) => key === store.state.tab) ?? page.tabs[0];
    if (content.firstChild !== panel.element) fill(content, panel.element);
    hideTooltip();
    page.render();
    panel.render();
    page.search.serve(panel);
  }

  function render(): void {
    const shown = content.firstChild;
    const wasInside = content.contains(document.activeElement);
    keepingFocus(draw);
    if (wasInside && shown !== content.firstChild) focusPanel();
  }

  function focusPanel(): void {
    const rows = content.querySelector<HTMLElement>(".picked");
    (rows ?? content.querySelector<HTMLElement>("[tabindex]"))?.focus({ preventScroll: true });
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
    else if (key === "c") store.set({ by: by === "callers" ? "callees" : "callers" });
    else if (key === "n" || key === "N") page.search.next(key === "n" ? 1 : -1);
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
    page.search.element,
    page.headerControls,
    button("Theme", () => showTheme(!isDark()), "quiet"),
    button("Keys", () => help.showModal(), "quiet"),
  );
  const work = h("section", "work", h("nav", "", tabs), content);
  document.title = `${page.title} · jvmbpf`;
  fill(
    document.body,
    header,
    h(
      "main",
      "",
      h("div", "top", notice, ...page.top),
      page.scope && h("section", "scope", ...page.scope),
      work,
    ),
    help,
  );

  addEventListener("keydown", (event) => {
    if (help.open || event.ctrlKey || event.metaKey || event.altKey) return;
    const { target, key } = event;
    const isTyping =
      target instanceof HTMLSelectElement ||
      (target instanceof HTMLInputElement && target.type !== "checkbox");
    if (target === page.search.input) {
      if (key === "Enter") page.search.next(event.shiftKey ? -1 : 1);
      if (key === "Escape") store.set({ search: "" });
      if (key === "Escape" || key === "ArrowDown") focusPanel();
    } else if (!isTyping && press(key)) {
      event.preventDefault();
    }
  });
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.onchange = () => showTheme(system.matches);
  store.listen(render);
  showTheme(system.matches);
  focusPanel();
  // The panel's size also changes with the window, the lanes' height and wrapped controls.
  let size = [content.clientWidth, content.clientHeight].join();
  new ResizeObserver(() => {
    if (size !== (size = [content.clientWidth, content.clientHeight].join()))
      requestAnimationFrame(render);
  }).observe(content);
}
