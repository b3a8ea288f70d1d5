// Followed waits, each as the few steps that say who waited for whom.

import { bar, type Child, fill, h, type Panel } from "./dom";
import { amount, percent, plural } from "./format";
import { zoomText } from "./graph";
import { shortName } from "./names";
import { Quantity } from "./payload";
import type { Recording } from "./recording";
import type { Search } from "./search";
import { Memo, type Store } from "./state";
import { type Column, Table } from "./table";
import { Kind, type Weights } from "./tree";

const CAUSE =
  /^\[(?:waits for .*|timer|disk|peer .*|client|another process|lock was free|holder unknown)\]$/;

interface Path {
  steps: string[]; // Functions, and between them the causes, which are in brackets.
  weight: number;
  heaviest: number; // The weight of its heaviest stack.
  wait: number; // In that stack, the node of the first function.
}

export function criticalPaths({ code, header }: Recording, { tree, self }: Weights): Path[] {
  const isCause = tree.names.map(
    (name, fn) => tree.functionKind[fn] === Kind.label && CAUSE.test(name),
  );
  const sites = code.sites(tree, (node) => isCause[tree.fn[node]]);
  const lastCause = new Uint32Array(tree.size);
  const pools = new Map(
    header.threads.map(({ name, pool }) => [`[waits for ${name}]`, `[waits for ${pool}]`]),
  );
  const paths = new Map<string, Path>();
  for (let leaf = 1; leaf < tree.size; leaf++) {
    lastCause[leaf] = isCause[tree.fn[leaf]] ? leaf : lastCause[tree.parent[leaf]];
    if (!self[leaf] || !lastCause[leaf]) continue;
    const nodes = [];
    for (let end = leaf; ; end = tree.parent[lastCause[end]]) {
      if (sites[end] !== lastCause[end]) nodes.unshift(sites[end]);
      if (!lastCause[end]) break;
      nodes.unshift(lastCause[end]);
    }
    const steps = nodes
      .map((node) => tree.names[tree.fn[node]])
      .map((name) => pools.get(name) ?? name);
    const path = paths.get(steps.join("\n")) ?? { steps, weight: 0, heaviest: 0, wait: 0 };
    paths.set(steps.join("\n"), path);
    path.weight += self[leaf];
    if (self[leaf] > path.heaviest) [path.heaviest, path.wait] = [self[leaf], nodes[0]];
  }
  return [...paths.values()];
}

/** The event that is shown if it has followed waits, or else the one that has the most telling. */
function eventToFollow(recording: Recording): number {
  const { events } = recording.header;
  const candidates = [recording.eventId, recording.eventOf(Quantity.wall), ...events.keys()];
  return candidates.find((event) => event >= 0 && events[event].follows) ?? recording.eventId;
}

function stepsOf({ steps }: Path): Child[] {
  const parts = steps.map((step) =>
    CAUSE.test(step)
      ? h("span", "cause", step.slice(1, -1))
      : h("span", { title: step }, shortName(step)),
  );
  return [h("div", "path", ...parts.flatMap((part, i) => (i ? [" → ", part] : [part])))];
}

export function criticalPathsPanel(store: Store, recording: Recording, search: Search): Panel {
  const table = new Table<Path>(store);
  const about = h("span", "muted");
  const memo = new Memo<Path[]>();
  let found = 0;

  function render(): void {
    const event = eventToFollow(recording);
    const { name, unit } = recording.header.events[event];
    const weights = recording.weights(event, { follow: true });
    const keeps = search.keeps();
    const rows = memo
      .get([weights], () => criticalPaths(recording, weights))
      .filter(({ steps }) => steps.some(keeps));
    found = rows.length;
    const columns: Column<Path>[] = [
      {
        title: "Waited",
        key: ({ weight }) => weight,
        cell: ({ weight }) => [
          h("span", "muted", amount(weight, unit)),
          h("span", "share", percent(weight / weights.total[0])),
          bar([weight / weights.total[0], "var(--accent)"]),
        ],
      },
      { title: "Path", text: true, key: ({ steps }) => steps.join(), cell: stepsOf },
    ];
    const pick = ({ wait }: Path): void => {
      const folded = store.state.unfold ? undefined : recording.folded;
      const path = folded ? folded.tree.pathTo(folded.nodeOf[wait]) : weights.tree.pathTo(wait);
      store.set({
        tab: "flame",
        event: name,
        follow: "1",
        by: "callees",
        focus: "",
        search: "",
        zoom: zoomText(path),
      });
    };
    table.render({ columns, rows, sortedBy: "Waited", pick });
    fill(
      about,
      `Each wait in ${name}, and what the thread that it waited for did meanwhile. A row opens its whole stacks.`,
    );
  }

  return {
    element: h("div", "listing", h("div", "tools", about), table.element),
    render,
    found: () => plural(found, "path"),
  };
}
