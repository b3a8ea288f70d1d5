import { amount, seconds } from "./format";
import type { Span } from "./payload";

export const SETTINGS = "settings"; // A JVM's, which the overview shows.

/** In the order of their lanes and tabs. Any other kind follows, under its own name. */
const KINDS = new Map([
  ["gc", { title: "GC pauses", color: "#8b5cf6" }],
  ["safepoint", { title: "Safepoints", color: "#e5484d" }],
  ["compile", { title: "Compilations", color: "#c99a06" }],
  ["deopt", { title: "Deoptimisations", color: "#f0863c" }],
  ["lock", { title: "Locks", color: "#d6409f" }],
  ["exception", { title: "Exceptions", color: "#e5484d" }],
  ["request", { title: "Requests", color: "#3e63dd" }],
  ["io", { title: "I/O", color: "#12a594" }],
]);

export function spanTitle(kind: string): string {
  return KINDS.get(kind)?.title ?? kind;
}

export function spanColor(kind: string): string | undefined {
  return KINDS.get(kind)?.color;
}

export function spanKinds(spans: Span[]): string[] {
  const present = new Set(spans.map(({ kind }) => kind));
  const kinds = new Set([...KINDS.keys(), ...present]);
  return [...kinds].filter((kind) => present.has(kind) && kind !== SETTINGS);
}

export function detailTitle(key: string): string {
  return key
    .replace(/_us$/, "")
    .replaceAll("_", " ")
    .replace(/^./, (first) => first.toUpperCase());
}

export function detailText(key: string, value: string): string {
  if (key.endsWith("_us") && /^\d+$/.test(value)) return seconds(Number(value) / 1e6);
  const isSize = /^heap_|^bytes$|Size$/.test(key) && /^\d+$/.test(value);
  return isSize ? amount(Number(value), "bytes") : value;
}
