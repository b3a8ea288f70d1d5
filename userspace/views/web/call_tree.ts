import { bar, frameName, h, keepingFocus, type Panel, twisty } from "./dom";
import { Explorer, type FlameQuery, type Group, pathTo } from "./flame_layout";
import { amount, percent } from "./format";
import { frameSwatch } from "./frame_styles";
import { foldSwitch, Graph, type GraphSource } from "./graph";
import type { Recording } from "./recording";
import type { Search } from "./search";
import { Memo, type Store } from "./state";
import { sumOf } from "./sums";
import { moveByKey } from "./table";

const OPEN_FROM = 0.1; // The share from which a row is open at first.
const DEEPEST_OPEN = 60;
const PAGE = 50; // Of one row's children.
const INDENT = 12;

interface Branch {
  group: Group;
  key: string;
  children?: Branch[];
}

/** The flame graph's stacks as rows that open. The zoomed one is marked. */
export class CallTree implements Panel {
  private readonly graph: Graph;
  private readonly body = h("tbody", "");
  private readonly memo = new Memo<[Explorer, Branch]>();
  private readonly chosen = new Map<string, boolean>(); // Opened or closed by the reader.
  private readonly shown = new Map<string, number>();
  private revealed = "";
  readonly element: HTMLElement;

  constructor(
    private readonly store: Store,
    private readonly recording: Recording,
    source: GraphSource,
    private readonly search: Search,
  ) {
    this.graph = new Graph(store, source, search);
    const [by, actions] = this.graph.tools;
    const head = h(
      "tr",
      "",
      h("th", "", "Total"),
      h("th", "", "Self"),
      h("th", "text", "Function"),
    );
    const table = h("table", { role: "treegrid" }, h("thead", "", head), this.body);
    const folding = foldSwitch(store, this.graph, () => recording.folded !== undefined);
    this.element = h(
      "div",
      "listing call-tree",
      h("div", "tools", by, folding, actions),
      h("div", "table", table),
    );
  }

  render(): void {
    const query = this.graph.query();
    const [explorer, root] = this.memo.get([query], () => {
      const fresh = new Explorer(query);
      return [fresh, { group: fresh.root, key: this.store.state.by }];
    });
    const childrenOf = (branch: Branch): Branch[] =>
      (branch.children ??= explorer
        .open(branch.group)
        .sort((a, b) => b.box.value - a.box.value)
        .map((group) => ({ group, key: `${branch.key}.${String(group.box.fn)}` })));
    const zoomed = [root.key, ...this.graph.path].join(".");
    const isNews = this.revealed !== (this.revealed = zoomed);
    const leadsToZoom = ({ key }: Branch): boolean => `${zoomed}.`.startsWith(`${key}.`);

    const rows: HTMLElement[] = [];
    let picked: HTMLElement | undefined;
    const pending: (Branch | HTMLElement)[] = [root];
    for (let branch = pending.pop(); branch; branch = pending.pop()) {
      if (branch instanceof HTMLElement) {
        rows.push(branch);
        continue;
      }
      const { key, group } = branch;
      const children = childrenOf(branch);
      if (isNews && leadsToZoom(branch)) this.chosen.set(key, true);
      const isOpen =
        this.chosen.get(key) ?? (group.box.width >= OPEN_FROM && group.box.depth < DEEPEST_OPEN);
      rows.push(this.row(query, branch, children, isOpen));
      if (key === zoomed) picked = rows.at(-1);
      if (!isOpen) continue;
      const count = Math.max(this.shown.get(key) ?? PAGE, children.findIndex(leadsToZoom) + 1);
      if (children.length > count) pending.push(this.rest(branch, count, children.length));
      pending.push(...children.slice(0, count).reverse());
    }
    this.body.replaceChildren();
    for (const row of rows) this.body.append(row);
    this.graph.renderTools(!picked && isNews);
    if (zoomed === root.key) return;
    picked?.classList.add("picked");
    if (isNews) picked?.scrollIntoView({ block: "center" });
  }

  nextMatch(step: number): void {
    this.graph.nextMatch(step);
  }

  private redraw(key: string): void {
    keepingFocus(() => this.render());
    this.body.querySelector<HTMLElement>(`[data-key="${key}"]`)?.focus({ preventScroll: true });
  }

  private line(key: string, depth: number, ...cells: HTMLElement[]): HTMLElement {
    const element = h("tr", { tabIndex: 0, ariaLevel: String(depth + 1) }, ...cells);
    element.dataset.key = key;
    cells[2].style.paddingLeft = `min(${String(INDENT * depth)}px, 60vw)`;
    return element;
  }

  private rest({ key, group }: Branch, count: number, all: number): HTMLElement {
    const label = h("td", "text muted", `and ${String(all - count)} more`);
    const element = this.line(`${key}+`, group.box.depth + 2, h("td", ""), h("td", ""), label);
    const more = (): void => {
      this.shown.set(key, 3 * count);
      this.redraw(key);
    };
    element.onclick = more;
    element.onkeydown = (event) => {
      if (event.key === "Enter") more();
      else moveByKey(event, element);
    };
    return element;
  }

  private row(
    query: FlameQuery,
    { key, group }: Branch,
    children: Branch[],
    isOpen: boolean,
  ): HTMLElement {
    const { recording, store } = this;
    const { box } = group;
    const { tree } = query.weights;
    const { unit } = recording.event;
    const share = box.value / recording.weights().total[0];
    // Towards the callers, the time is all that of the first row.
    const rest = box.value - sumOf(children, (child) => child.group.box.value);
    const self = query.callers ? Number(box.depth === 1 && query.focus < 0) * box.value : rest;
    const name = frameName(tree.names[box.fn]);
    name.classList.toggle("match", this.search.matches()?.[box.fn] === 1);
    const element = this.line(
      key,
      box.depth,
      h(
        "td",
        "",
        h("span", "muted", amount(box.value, unit)),
        h("span", "share", percent(share)),
        bar([share, "var(--accent)"]),
      ),
      h("td", "", self > box.value * 1e-9 ? amount(self, unit) : h("span", "muted", "–")),
      h("td", "text", h("div", "named", twisty(), frameSwatch(recording, box.fn, box.kind), name)),
    );
    if (children.length) element.ariaExpanded = String(isOpen);
    const setOpen = (open: boolean): void => {
      this.chosen.set(key, open);
      this.redraw(key);
    };
    const showGraph = (): void => {
      this.graph.zoomTo(pathTo(box));
      store.set({ tab: "flame" }, "replace");
    };
    element.onclick = (event) => (event.detail === 2 ? showGraph() : setOpen(!isOpen));
    element.onkeydown = (event) => {
      if (event.altKey || event.ctrlKey || event.metaKey) return;
      if (/^(Enter|ArrowRight|ArrowLeft)$/.test(event.key)) event.preventDefault();
      if (event.key === "Enter") showGraph();
      else if (event.key === "ArrowRight") setOpen(true);
      else if (event.key === "ArrowLeft" && isOpen && children.length) setOpen(false);
      else if (event.key === "ArrowLeft") this.redraw(key.replace(/\.\d+$/, ""));
      else if (event.key === "d" && tree.isFunction(box.fn))
        store.set({ tab: "functions", fn: tree.names[box.fn] });
      else moveByKey(event, element);
    };
    return element;
  }
}
