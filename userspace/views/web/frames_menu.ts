import { type Child, chip, choice, h, toggle } from "./dom";
import { compile } from "./pattern";
import type { Store } from "./state";

function patternField(
  store: Store,
  key: "start" | "hide" | "include",
  label: string,
  title: string,
): HTMLElement {
  const input = h("input", { placeholder: "Regular expression", spellcheck: false });
  input.oninput = () => (input.ariaInvalid = String(!compile(input.value)));
  input.onchange = () => {
    if (compile(input.value)) store.set({ [key]: input.value, zoom: "" });
  };
  const update = (): void => {
    if (document.activeElement !== input)
      Object.assign(input, { value: store.state[key], ariaInvalid: "false" });
  };
  store.listen(update);
  update();
  return h("label", { title }, h("span", "", label), input);
}

/** The command line's --focus, --hide, --include, --only and --collapse-recursion. */
export function framesMenu(store: Store): HTMLElement {
  const kinds: [string, string][] = [
    ["", "All frames"],
    ["java", "Only Java"],
    ["mine", "Only mine"],
  ];
  const menu = h(
    "details",
    "menu",
    h("summary", "", "Frames"),
    h(
      "div",
      "",
      patternField(
        store,
        "start",
        "Focus",
        "Start stacks at a matching frame, and drop those without one",
      ),
      patternField(
        store,
        "hide",
        "Hide",
        "Take matching frames out, and give their time to their callers",
      ),
      patternField(store, "include", "Include", "Keep the whole stacks that have a matching frame"),
      choice(store, "only", kinds, { zoom: "" }),
      toggle(store, "collapse", "Collapse recursion", "Fold frames that repeat", { zoom: "" }),
    ),
  );
  addEventListener("pointerdown", ({ target }) => (menu.open &&= menu.contains(target as Node)));
  menu.onkeydown = (event) => {
    if (event.key !== "Escape" || !menu.open) return;
    event.stopPropagation();
    menu.open = false;
    menu.querySelector("summary")?.focus();
  };
  return menu;
}

/** What the menu has set stays in sight when it is closed. */
export function frameChips(store: Store): Child[] {
  const { start, hide, include, only } = store.state;
  const labels = {
    start: `Focus ${start}`,
    hide: `Hide ${hide}`,
    include: `Include ${include}`,
    only: only === "java" ? "Only Java" : "Only mine",
    collapse: "Recursion collapsed",
  };
  return (Object.keys(labels) as (keyof typeof labels)[])
    .filter((key) => store.state[key])
    .map((key) => chip(labels[key], () => store.set({ [key]: "", zoom: "" })));
}
