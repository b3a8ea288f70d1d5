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
const LISTED_FROM = 0.01; // And that from which its children are then listed.
const ROWS_AT_FIRST = 80;
const PAGE = 50; // Of one row's children.
const INDENT = 12;

class Branch {
  listedAtFirst = 0;
  private opened?: Branch[];

  constructor(
    private readonly explorer: Explorer,
    readonly group: Group,
    readonly key: string,
  ) {}

  /** The widest first. */
  get children(): Branch[] {
    return (this.opened ??= this.explorer
      .open(this.group)
      .sort((a, b) => b.box.value - a.box.value)
      .map((group) => new Branch(this.explorer, group, `${this.key}.${String(group.box.fn)}`)));
  }
}

/** Open along the widest paths. */
function treeOf(query: FlameQuery): Branch {
  const explorer = new Explorer(query);
  const root = new Branch(explorer, explorer.root, String(query.callers));
  const pending = [root];
  for (
    let rows = 1, branch = pending.pop();
    branch && rows < ROWS_AT_FIRST;
    branch = pending.pop()
  ) {
    const from = (least: number): Branch[] =>
      branch.children.filter(({ group }) => group.box.width >= least);
    branch.listedAtFirst = Math.max(from(LISTED_FROM).length, 1);
    rows += branch.listedAtFirst + Number(branch.children.length > branch.listedAtFirst);
    pending.push(...from(OPEN_FROM).reverse());
  }
  return root;
}

/** The flame graph's stacks as rows that open. The zoomed one is marked. */
export class CallTree implements Panel {
  private readonly graph: Graph;
  private readonly body = h("tbody", "");
  private readonly memo = new Memo<Branch>();
  private readonly listed = new Map<string, number>(); // How many children the reader wants, by key.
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
    const root = this.memo.get([query], () => treeOf(query));
    const { path } = this.graph;
    const zoomed = [root.key, ...path].join(".");
    const isNews = this.revealed !== zoomed;
    this.revealed = zoomed;
    const found = path.reduce<Branch | undefined>((branch, fn) => {
      const index = branch?.children.findIndex(({ group }) => group.box.fn === fn) ?? -1;
      if (branch && isNews && index >= this.countOf(branch)) this.listed.set(branch.key, index + 1);
      return branch?.children[index];
    }, root);

    this.body.replaceChildren();
    const pending: (Branch | HTMLElement)[] = [root];
    for (let next = pending.pop(); next; next = pending.pop()) {
      if (next instanceof Branch) {
        const count = this.countOf(next);
        this.body.append(this.row(query, next, count > 0));
        if (count > 0 && next.children.length > count) pending.push(this.rest(next, count));
        pending.push(...next.children.slice(0, count).reverse());
      } else {
        this.body.append(next);
      }
    }
    this.graph.renderTools(!found);
    const picked = path.length ? this.rowWith(zoomed) : null;
    picked?.classList.add("picked");
    if (isNews) picked?.scrollIntoView({ block: "center" });
  }

  nextMatch(step: number): void {
    this.graph.nextMatch(step);
  }

  private redraw(key: string): void {
    keepingFocus(() => this.render());
    this.rowWith(key)?.focus();
  }

  private rowWith(key: string): HTMLElement | null {
    return this.body.querySelector(`[data-key="${key}"]`);
  }

  private countOf({ key, listedAtFirst }: Branch): number {
    return this.listed.get(key) ?? listedAtFirst;
  }

  private line(key: string, depth: number, ...cells: HTMLElement[]): HTMLElement {
    const element = h("tr", { tabIndex: 0, ariaLevel: String(depth + 1) }, ...cells);
    element.dataset.key = key;
    cells[2].style.paddingLeft = `min(${String(INDENT * depth)}px, 60vw)`;
    return element;
  }

  private rest({ key, group, children }: Branch, count: number): HTMLElement {
    const label = h("td", "text muted", `and ${String(children.length - count)} more`);
    const element = this.line(`${key}+`, group.box.depth + 2, h("td", ""), h("td", ""), label);
    const more = (): void => {
      this.listed.set(key, Math.max(3 * count, PAGE));
      this.redraw(children[count].key);
    };
    element.onclick = more;
    element.onkeydown = (event) => {
      if (event.key === "Enter") more();
      else moveByKey(event, element);
    };
    return element;
  }

  private row(query: FlameQuery, { key, group, children }: Branch, isOpen: boolean): HTMLElement {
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
      if (open !== isOpen) this.listed.set(key, open ? PAGE : 0);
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
