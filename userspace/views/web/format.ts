const INTEGERS = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export function integer(value: number): string {
  return INTEGERS.format(value);
}

/** Three significant digits, or all that precede the point. */
export function rounded(value: number): string {
  const size = Math.abs(value);
  return size >= 100 ? integer(value) : value.toFixed(size >= 10 ? 1 : 2);
}

export function percent(share: number): string {
  if (!share) return "0%";
  return share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`;
}

export function signed(value: number, format: (value: number) => string): string {
  return `${value < 0 ? "−" : "+"}${format(Math.abs(value))}`;
}

function scaled(value: number, step: number, units: string[]): string {
  let power = 0;
  while (power < units.length - 1 && Math.abs(value) >= step ** (power + 1)) power++;
  return `${power ? rounded(value / step ** power) : integer(value)} ${units[power]}`;
}

export function amount(value: number, unit: string): string {
  if (value === 0) return "0";
  if (unit === "ns") return scaled(value, 1000, ["ns", "µs", "ms", "s"]);
  if (unit === "bytes") return scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
  return integer(value);
}

export function seconds(value: number): string {
  return amount(value * 1e9, "ns");
}

/** A time since the recording's start. */
export function moment(time: number): string {
  const whole = Math.floor(time);
  if (whole < 120) return `${String(Number(time.toFixed(3)))} s`;
  const parts = [Math.floor(whole / 60) % 60, whole % 60].map((n) => String(n).padStart(2, "0"));
  return whole < 3600 ? parts.join(":") : [Math.floor(whole / 3600), ...parts].join(":");
}

/** In the reader's time zone, and only as exact as a page of `length` seconds needs. */
export function clockTime(unixTime: number, length: number): string {
  const date = new Date(Math.round(1000 * unixTime));
  const time = date.toLocaleTimeString("en-GB");
  if (length > 24 * 3600) return `${date.toLocaleDateString("sv").slice(5)} ${time}`;
  const fraction = date.getMilliseconds();
  return fraction ? `${time}.${String(fraction).padStart(3, "0")}` : time;
}

export function plural(count: number, noun: string): string {
  const ending = noun.endsWith("s") ? "es" : "s";
  return `${integer(count)} ${noun}${count === 1 ? "" : ending}`;
}

/** Of a function's time, the share for which the evidence stops there. */
export function maybeInlined(share: number): string {
  return `${percent(share)} of it may be code inlined here`;
}
