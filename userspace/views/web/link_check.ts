// A link can be mistyped, or be that of another report.

import { STATES } from "./colors";
import { compile } from "./pattern";
import { processLabel, type Recording, threadTest } from "./recording";
import { parseRange, type State } from "./state";

/** By field: whether its value, which is not empty, means something here. */
export type LinkTests = Partial<Record<keyof State, (value: string) => boolean>>;

export function oneOf(...values: string[]): (value: string) => boolean {
  return (value) => values.includes(value);
}

export const COMMON_TESTS: LinkTests = {
  by: oneOf("callees", "callers"),
  root: oneOf("top", "bottom"),
  zoom: (zoom) => /^(?:[\da-z]+(?:\.[\da-z]+)*)?(?:~[\da-z]+(?:\.[\da-z]+)*)?$/.test(zoom),
  width: oneOf("before", "after"),
};

export function reportTests({ header, recordedTree }: Recording): LinkTests {
  const isTime = (text: string): boolean => {
    const [from, to] = parseRange(text) ?? [0, 0];
    return from < header.to && to > header.from;
  };
  const isPattern = (text: string): boolean => compile(text) !== undefined;
  const isFunction = (name: string): boolean => recordedTree.find(name) >= 0;
  const isOn = oneOf("1");
  return {
    event: (name) => header.events.some((each) => each.name === name),
    container: (name) => header.processes.some((each) => each.container === name),
    process: (name) =>
      header.processes.some((each) => [each.name, processLabel(each)].includes(name)),
    thread: (name) => header.threads.some(threadTest(name)),
    request: (name) => header.routes.includes(name),
    state: oneOf(...STATES.map((_, state) => String(state))),
    include: isPattern,
    start: isPattern,
    hide: isPattern,
    only: oneOf("java", "mine"),
    collapse: isOn,
    idle: isOn,
    follow: isOn,
    unfold: isOn,
    lanes: isOn,
    range: isTime,
    window: isTime,
    focus: isFunction,
    fn: isFunction,
    list: oneOf("pools", "threads"),
  };
}

export function wrongFields(state: State, tests: LinkTests): (keyof State)[] {
  return (Object.keys(tests) as (keyof State)[]).filter(
    (key) => state[key] && !tests[key]?.(state[key]),
  );
}
