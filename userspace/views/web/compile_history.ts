import { kindColor, kindName } from "./colors";
import { type Child, h, prepare } from "./dom";
import type { Span } from "./payload";
import type { Recording } from "./recording";
import { Kind } from "./tree";

const [WIDTH, HEIGHT, BINS] = [360, 22, 90];
const MOST_STEPS = 8;
const TIERS: number[] = [Kind.interpreted, Kind.c1, Kind.c2, Kind.inlined];

/** The tier of the function's innermost frame in each stack, or -1. Parents precede children. */
function tierByNode({ tree }: Recording, fn: number): Int8Array {
  const tiers = new Int8Array(tree.size).fill(-1);
  for (let node = 1; node < tree.size; node++) {
    tiers[node] = tree.fn[node] === fn ? TIERS.indexOf(tree.kind[node]) : tiers[tree.parent[node]];
  }
  return tiers;
}

/** By tier and bin. */
function tiersOverTime(recording: Recording, fn: number): Float64Array[] {
  const tiers = tierByNode(recording, fn);
  const sums = TIERS.map(() => new Float64Array(BINS));
  const [from, to] = recording.range;
  const perSecond = BINS / (to - from);
  for (const track of recording.selection()) {
    const { node, time, weight } = track.rows;
    const add = (i: number, part: number): void => {
      const bin = Math.min(Math.max(Math.floor((time[i] - from) * perSecond), 0), BINS - 1);
      if (tiers[node[i]] >= 0) sums[tiers[node[i]]][bin] += part;
    };
    if (track.range) recording.forEach(track, add);
    else for (let i = track.start; i < track.end; i++) if (tiers[node[i]] >= 0) add(i, weight[i]);
  }
  return sums;
}

function step(recording: Recording, { kind, start, duration, details }: Span): HTMLElement {
  const loop = Object.hasOwn(details, "osr") ? " for a loop" : "";
  const what =
    kind === "deopt"
      ? `Deoptimised (${details.reason})`
      : `Compiled at tier ${details.tier}${loop}`;
  return h(
    "li",
    "",
    h("span", "name", what),
    h("span", "muted", recording.moment(start + duration)),
  );
}

/** The tiers that a Java method ran in over time, and what the JVM logged of it. */
export function compileHistory(recording: Recording, fn: number): Child {
  const { header, tree } = recording;
  if (!header.timed) return false;
  const [from, to] = recording.range;
  const sums = tiersOverTime(recording, fn);
  const seen = TIERS.filter((_, tier) => sums[tier].some((sum) => sum > 0));
  if (seen.length === 0) return false;

  const title = seen.map(kindName).join(", ");
  const canvas = h("canvas", { ariaLabel: title, title });
  const context = prepare(canvas, WIDTH, HEIGHT);
  canvas.style.maxWidth = "100%";
  for (let bin = 0; bin < BINS; bin++) {
    const total = sums.reduce((sum, tier) => sum + tier[bin], 0);
    let y = HEIGHT;
    TIERS.forEach((kind, tier) => {
      const height = total && (HEIGHT * sums[tier][bin]) / total;
      context.fillStyle = kindColor(kind);
      context.fillRect((bin * WIDTH) / BINS, (y -= height), WIDTH / BINS, height);
    });
  }
  const steps = header.spans
    .filter(({ start, duration }) => from <= start + duration && start + duration <= to)
    .filter(({ kind, name }) => (kind === "compile" || kind === "deopt") && name === tree.names[fn])
    .filter(({ process }) => recording.keepsProcess(process))
    .sort((a, b) => a.start + a.duration - b.start - b.duration);
  const heading = "Compile history";
  return h(
    "section",
    { ariaLabel: heading },
    h("h3", "", heading),
    canvas,
    h("ul", "", ...steps.slice(-MOST_STEPS).map((span) => step(recording, span))),
  );
}
