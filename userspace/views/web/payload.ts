// The data that page.cpp embeds: gzip of a line of JSON, then columns of varints.

/** Those of model.h's that the page goes by. */
export const Quantity = {
  cpu: 1,
  wall: 2,
  offCpu: 3,
  allocated: 7,
  request: 10,
  resident: 11,
} as const;

export interface EventInfo {
  name: string;
  unit: string;
  period: number;
  quantity: number;
  follows: boolean; // Its waits say whom they were for.
  isCpuTime: boolean; // In nanoseconds, so that it comes to a number of cores.
}

export interface Process {
  pid: number;
  name: string;
  container: string;
  notes: string[];
  jvm?: { version: string; name: string; mode: string; flags: string[] };
}

export interface Thread {
  process: number;
  tid: number;
  id: string; // The same, or a virtual thread's.
  name: string;
  pool: string;
  role: number; // ThreadRole.
}

export interface Finding {
  rule: string;
  site: string;
  title: string;
  evidence: string;
  advice: string;
  event: string;
  pid: number; // 0 for any, as with `tid`.
  tid: number;
  threads: string; // A pattern, as `frames` is. Empty for any.
  frames: string;
  state?: number; // ThreadState.
  follows: boolean;
  spanKind: string;
  time?: [from: number, to: number]; // Of the worst of those spans.
  hasStacks: boolean;
}

export interface Gauge {
  name: string;
  process?: number;
  times: number[];
  values: number[];
  // Only of a gauge whose readings add up, as in readings.h.
  starts?: number[];
  unlisted?: number[];
  counts?: { kind: string; count: string; time: string }; // A kind of span, and its two gauges.
}

export interface Span {
  kind: string;
  name: string;
  process: number;
  thread?: number;
  servedBy?: number; // The thread of a request, which has other work for part of its time.
  start: number;
  duration: number;
  details: Record<string, string>;
}

export interface Source {
  path: string;
  lines: Record<number, string | undefined>; // Those near a sampled one.
}

interface TreeHeader {
  functions: string[]; // Sorted, so that a function's number gives its place in a flame graph.
  places: string[]; // Source files and modules.
}

/** Times are seconds since the recording's start. */
export interface ReportHeader extends TreeHeader {
  page: "report";
  reverse: boolean;
  followed: boolean; // Its waits came followed, so there is no choice.
  bareNames?: string[]; // By function, if their names have lines or the like.
  standIns: { library: number; native: number; hidden: number }; // Sites that no stack has.
  sources: Source[];
  routes: string[]; // The first is empty.
  machine: {
    host: string;
    kernel: string;
    architecture: string;
    cpuModel: string;
    cpus: number;
    memory: number;
    clockSource: string;
  };
  command: string;
  version: string;
  timed: boolean; // Folded input has no times, threads or machine.
  imported: string; // The format of another profiler's file, which may have lost samples unsaid.
  knowsCuts: boolean; // A stack that is not cut is complete.
  startedAt: number; // Unix time, or 0.
  from: number;
  to: number;
  recorded: [from: number, to: number][]; // Merged files can leave gaps. Empty means none.
  clock: boolean; // Times are shown by the clock, since the start is that of a range.
  summed: boolean; // Over times longer than a second, since the range is long.
  counted: boolean; // Weights are numbers of samples.
  tick: number; // The unit of the samples' times.
  event: number;
  events: EventInfo[];
  processes: Process[];
  threads: Thread[];
  findings: Finding[];
  gauges: Gauge[];
  spans: Span[];
  requestCount?: number; // If `spans` has only the slowest.
  lost: Record<string, number>;
  cost: { cpu: number; memory: number };
  notes: string[];
  warnings: string[];
}

export interface DiffSide {
  label: string;
  seconds: number;
  samples: number;
  rate: number; // Turns a weight into the page's unit.
}

export interface DiffCause {
  name: string;
  callee: string; // These two may be empty.
  caller: string;
  before: number;
  after: number;
}

export interface DiffHeader extends TreeHeader {
  page: "diff";
  basis: string;
  reverse: boolean;
  figure: string;
  remark: string;
  causes: DiffCause[];
  unit: string;
  before: DiffSide;
  after: DiffSide;
  significant: boolean;
  changes: string[];
}

const ALL_THE_SAME = 1; // Follows a column's length, and then only one value does.

/** Hands out the columns in the order in which they were written. */
export class Columns {
  constructor(
    private readonly bytes: Uint8Array,
    private position: number,
  ) {}

  ids(): Uint32Array {
    return this.fill(new Uint32Array(this.varint()));
  }

  weights(): Float64Array {
    return this.fill(new Float64Array(this.varint()));
  }

  private fill<T extends Uint32Array | Float64Array>(column: T): T {
    if (this.varint() === ALL_THE_SAME) column.fill(this.varint());
    else for (let i = 0; i < column.length; i++) column[i] = this.varint();
    return column;
  }

  private varint(): number {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.bytes[this.position++];
      value += (byte & 127) * scale;
      if ((byte & 128) === 0) return value;
    }
  }
}

export async function decode(base64: string): Promise<[ReportHeader | DiffHeader, Columns]> {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const end = bytes.indexOf(10);
  const json = new TextDecoder().decode(bytes.subarray(0, end));
  return [JSON.parse(json) as ReportHeader | DiffHeader, new Columns(bytes, end + 1)];
}
