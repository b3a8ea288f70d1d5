import type { Columns, ReportHeader, Source } from "./payload";
import { isCode, isManaged, Kind, type Tree } from "./tree";

/** What page_code.cpp says of the functions. */
export class Code {
  readonly own: Uint8Array; // By function: 1 for the user's own.
  readonly ofPlatform: Uint8Array; // 1 for the JDK's, and for Python's standard library.
  readonly bareNames: string[]; // Which patterns are matched with.
  private readonly source: Uint32Array;

  constructor(
    private readonly header: ReportHeader,
    columns: Columns,
  ) {
    this.own = Uint8Array.from(columns.ids());
    this.ofPlatform = Uint8Array.from(columns.ids());
    this.source = columns.ids();
    this.bareNames = header.bareNames ?? header.functions;
  }

  sourceOf(frame: number): Source | undefined {
    return this.source[frame] ? this.header.sources[this.source[frame] - 1] : undefined;
  }

  /**
   * By node: the one at or above it that says most of where its stack is. That is the innermost of
   * the user's own, or else of a library's, of the platform's, or of any code but the kernel's. The
   * search ends at a node where another stack begins.
   */
  sites(tree: Tree, begins: (node: number) => boolean = () => false): Uint32Array {
    const rankOf = tree.names.map((_, fn) => {
      const kind = tree.functionKind[fn];
      if (this.own[fn]) return 5;
      if (isManaged(kind)) return this.ofPlatform[fn] ? 3 : 4;
      return !isCode(kind) ? 0 : kind === Kind.kernel ? 1 : 2;
    });
    const sites = new Uint32Array(tree.size);
    for (let node = 1; node < tree.size; node++) {
      const above = sites[tree.parent[node]];
      sites[node] = begins(node) || rankOf[tree.fn[node]] >= rankOf[tree.fn[above]] ? node : above;
    }
    return sites;
  }
}
