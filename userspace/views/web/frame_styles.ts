// How the frames of one recording look, in the flame graph and beside their names.

import { kindColor, kindName, KINDS, ownColor } from "./colors";
import { type Child, h, swatch } from "./dom";
import type { Box } from "./flame_layout";
import type { FlameSource } from "./flame_panel";
import { amount, maybeInlined, percent } from "./format";
import type { Recording } from "./recording";
import type { Store } from "./state";
import { Kind } from "./tree";

export function frameSwatch({ code }: Recording, fn: number, kind: number): HTMLElement {
  return swatch(code.own[fn] ? ownColor() : kindColor(kind));
}

export function flameSource(store: Store, recording: Recording): FlameSource {
  const { recordedTree: tree, code } = recording;
  const listed = KINDS.filter(
    ({ kind }) => kind < Kind.folded && kind !== Kind.group && tree.kind.includes(kind),
  );
  const summary = ({ value }: Box): string =>
    `${amount(value, recording.event.unit)} · ${percent(value / recording.weights().total[0])}`;
  const key = (color: string, name: string): Child => h("span", "", swatch(color), name);
  return {
    tree,
    own: code.own,
    weights: () => [recording.graphWeights()],
    unfolded: () => recording.weights(),
    colors: () => {
      const palette = KINDS.map((_, kind) => [-1, 0, 1].map((shade) => kindColor(kind, shade)));
      return ({ kind, fn }) => palette[kind][fn % 3];
    },
    legend: () => [
      code.own.includes(1) && key(ownColor(), "Your code"),
      ...listed.map(({ kind, name }) => key(kindColor(kind), name)),
    ],
    summary,
    explain: (box) => [
      h("div", "", summary(box)),
      ...box.kinds.flatMap((weight, kind) => {
        if (kind === Kind.group) return [];
        if (kind === Kind.folded) return h("div", "muted", "Clear “Fold libraries” to see them");
        const share = weight < box.value ? ` ${percent(weight / box.value)}` : "";
        return h("div", "muted", swatch(kindColor(kind)), kindName(kind) + share);
      }),
      box.maybeInlined > 0 && h("div", "muted", maybeInlined(box.maybeInlined / box.value)),
    ],
    showDetails: (fn) => store.set({ tab: "functions", fn }),
  };
}
