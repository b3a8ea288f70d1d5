import { Kind } from "./tree";

interface KindStyle {
  kind: number;
  name: string;
  hue: number;
  saturation: number;
}

/** In the legend's order. */
export const KINDS: KindStyle[] = [
  { kind: Kind.interpreted, name: "Interpreted", hue: 262, saturation: 78 },
  { kind: Kind.c1, name: "C1", hue: 80, saturation: 55 },
  { kind: Kind.c2, name: "C2", hue: 142, saturation: 48 },
  { kind: Kind.inlined, name: "Inlined", hue: 186, saturation: 55 },
  { kind: Kind.python, name: "Python", hue: 308, saturation: 62 },
  { kind: Kind.native, name: "Native", hue: 356, saturation: 76 },
  { kind: Kind.jvm, name: "JVM", hue: 50, saturation: 80 },
  { kind: Kind.kernel, name: "Kernel", hue: 26, saturation: 92 },
  { kind: Kind.label, name: "Class or peer", hue: 214, saturation: 80 },
  { kind: Kind.cut, name: "Cut stack", hue: 30, saturation: 10 },
  { kind: Kind.folded, name: "Folded", hue: 218, saturation: 6 },
  { kind: Kind.group, name: "Group", hue: 218, saturation: 20 },
];

const STYLES = [...KINDS].sort((a, b) => a.kind - b.kind);

export function isDark(): boolean {
  return document.documentElement.dataset.theme === "dark";
}

function hsl(hue: number, saturation: number, lightness: number): string {
  return `hsl(${hue.toFixed()} ${saturation.toFixed()}% ${lightness.toFixed()}%)`;
}

/** A colour of the style sheet, for drawing on a canvas. */
export function themed(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

export function kindName(kind: number): string {
  return STYLES[kind].name;
}

/** `shade`, from -1 to 1, tells neighbours of one kind apart. */
export function kindColor(kind: number, shade = 0): string {
  const { hue, saturation } = STYLES[kind];
  if (isDark()) return hsl(hue, saturation * 0.68, (hue > 200 ? 42 : 33) + 2 * shade);
  return hsl(hue, saturation, (hue > 200 ? 81 : 71) + 2.5 * shade);
}

/** The user's own code. It is the only strong colour, and takes white text. */
export function ownColor(shade = 0): string {
  return hsl(224, 76, (isDark() ? 54 : 50) + 3 * shade);
}

/** Red for growth and blue for shrinkage; `change` runs from -1 to 1. */
export function changeColor(change: number): string {
  const size = Math.min(Math.abs(change), 1);
  const hue = change > 0 ? 2 : 214;
  if (isDark()) return hsl(size ? hue : 218, 8 + 62 * size, 25 + 20 * size);
  return hsl(size ? hue : 218, 14 + 76 * Math.sqrt(size), 90 - 24 * size);
}

export function heatColor(heat: number): string {
  if (isDark()) return hsl(8 + 30 * heat, 45 + 45 * heat, 17 + 42 * heat);
  return hsl(42 - 34 * heat, 95 - 15 * heat, 91 - 38 * heat);
}

/** By ThreadState. */
export const STATES = [
  { name: "Running", color: "#3b82f6" },
  { name: "Runnable", color: "#f59e0b" },
  { name: "Sleeping", color: "#94a3b8" },
  { name: "Disk wait", color: "#ef4444" },
];
