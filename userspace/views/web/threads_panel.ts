import { STATES } from "./colors";
import { bar, choice, fill, frameName, h, type Panel, swatch } from "./dom";
import { amount, integer, percent, plural } from "./format";
import { shortName } from "./names";
import { processLabel, type Recording, threadLabel } from "./recording";
import type { Search } from "./search";
import { Memo, type Store } from "./state";
import { sumOf } from "./sums";
import { type Column, numberColumn, Table, textColumn } from "./table";
import { busyTime, type Pool, poolTimes, stateEvents, type ThreadTimes } from "./thread_stats";

const PARTS = [...STATES, { name: "Idle", color: "var(--line)" }];
const MOST_NOTES = 4;

/** A thread, or a pool. */
interface Row {
  name: string;
  process: number;
  members: ThreadTimes[];
  parts: number[];
  site: string;
  siteShare: number;
  unlike: number; // How many of its members are.
}

function alone(member: ThreadTimes): Pool {
  return { members: [member], work: member.work };
}

function rowOf(recording: Recording, { members, work: { site, atSite, all } }: Pool): Row {
  const thread = recording.header.threads[members[0].thread];
  return {
    name: members.length > 1 ? thread.pool : threadLabel(thread),
    process: thread.process,
    members,
    parts: PARTS.map((_, part) => sumOf(members, ({ parts }) => parts[part])),
    site: site >= 0 ? recording.tree.names[site] : "",
    siteShare: atSite / all,
    unlike: sumOf(members, ({ unlike }) => Number(unlike !== "")),
  };
}

function columnsOf(recording: Recording, rows: Row[], arePools: boolean): Column<Row>[] {
  const { processes, events } = recording.header;
  const format = (value: number): string => amount(value, events[stateEvents(recording)[0]].unit);
  const present = [...PARTS.keys()].filter((part) => rows.some(({ parts }) => parts[part] > 0));
  const split = ({ parts }: Row): HTMLElement[] => {
    const all = sumOf(parts, (part) => part);
    return [
      bar(...present.map((part): [number, string] => [parts[part] / all, PARTS[part].color])),
    ];
  };
  const columns: (Column<Row> | false)[] = [
    {
      ...textColumn<Row>(arePools ? "Pool" : "Thread", ({ name }) => name),
      cell: ({ name, unlike, members }) => [
        unlike > 0 &&
          h(
            "span",
            { className: "odd", title: members.find((each) => each.unlike)?.unlike },
            members.length > 1 ? `${String(unlike)} unlike` : "unlike",
          ),
        h("span", { title: name }, name),
      ],
    },
    processes.length > 1 &&
      textColumn("Process", ({ process }) => processLabel(processes[process])),
    arePools && numberColumn("Threads", ({ members }) => members.length, integer),
    numberColumn<Row>("Busy", busyTime, format),
    ...(present.length > 1 ? present : []).map((part) =>
      numberColumn<Row>(PARTS[part].name, ({ parts }) => parts[part], format),
    ),
    present.length > 1 && {
      title: "Split",
      key: (row) => busyTime(row) / sumOf(row.parts, (part) => part),
      cell: split,
    },
    {
      title: "Busiest function",
      text: true,
      key: ({ site }) => site,
      cell: ({ site, siteShare }) => [
        site !== "" &&
          h(
            "div",
            { className: "named", title: site },
            frameName(shortName(site)),
            h("span", "muted share", percent(siteShare)),
          ),
      ],
    },
  ];
  return columns.filter((column) => column !== false);
}

/** Every thread or pool, with its time in each state. A pool opens its threads, and a thread its stack chart. */
export function threadsPanel(store: Store, recording: Recording, search: Search): Panel {
  const { header } = recording;
  const table = new Table<Row>(store);
  const [about, notes] = [
    h("div", "legend"),
    h("ul", { className: "unlike", ariaLabel: "Unlike their pools" }),
  ];
  const list = choice(store, "list", [
    ["pools", "Pools"],
    ["threads", "Each thread"],
  ]);
  const memo = new Memo<Pool[]>();
  const sites = new Memo<Uint32Array>();
  let found = 0;

  function open({ members, name, process }: Row): void {
    const filters = {
      thread: name,
      zoom: "",
      search: "",
      process: header.processes.length > 1 ? processLabel(header.processes[process]) : "",
    };
    const event = header.events[stateEvents(recording)[0]].name;
    store.set(
      members.length > 1
        ? { ...filters, list: "threads" }
        : { ...filters, tab: "chart", event, ...(busyTime(members[0]) ? {} : { idle: "1" }) },
    );
  }

  function note(member: ThreadTimes): HTMLElement {
    const label = threadLabel(header.threads[member.thread]);
    const onclick = (): void => open(rowOf(recording, alone(member)));
    return h("li", "note", h("button", { className: "link", onclick }, label), ` ${member.unlike}`);
  }

  function render(): void {
    const events = stateEvents(recording);
    const tracks = events.map((event) => recording.tracks(event, { idle: true, follow: false }));
    const { tree, code } = recording;
    const siteOf = sites.get([tree], () => code.sites(tree).map((node) => tree.fn[node]));
    const pools = memo.get([store.state.range, ...tracks], () => poolTimes(recording, siteOf));
    const all = pools.flatMap(({ members }) => members);
    const keeps = search.keeps();
    const threads = all.filter(({ thread }) =>
      [
        threadLabel(header.threads[thread]),
        header.threads[thread].name,
        header.threads[thread].pool,
      ].some(keeps),
    );
    found = threads.length;
    const arePools = store.state.list === "pools" && !store.state.search;
    const groups = arePools ? pools : threads.map(alone);
    const rows = groups.map((group) => rowOf(recording, group));
    table.render({
      columns: columnsOf(recording, rows, arePools),
      rows,
      sortedBy: "Busy",
      pick: open,
    });

    const odd = threads.filter(({ unlike }) => unlike).sort((a, b) => busyTime(b) - busyTime(a));
    fill(
      notes,
      ...odd.slice(0, MOST_NOTES).map(note),
      odd.length > MOST_NOTES && h("li", "muted", `and ${String(odd.length - MOST_NOTES)} more`),
    );
    const names = events.map((event) => header.events[event].name).join(" and ");
    const seen = PARTS.filter((_, part) => all.some(({ parts }) => parts[part] > 0));
    const keys = seen.map(({ name, color }) => h("span", "", swatch(color), name));
    fill(
      about,
      ...(seen.length > 1
        ? [...keys, `from ${names}`]
        : [`From ${names}. Record with -e wall to see every state.`]),
    );
  }

  return {
    element: h("div", "listing", h("div", "tools", list, about), notes, table.element),
    render,
    found: () => plural(found, "thread"),
  };
}
