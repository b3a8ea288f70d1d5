const INTEGERS = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export function integer(value: number): string {
  return INTEGERS.format(value);
}

/** Three significant digits, or all that precede the point. */
export function rounded(value: number): string {
  const size = Math.abs(value);
  return size >= 99.95 ? integer(value) : value.toFixed(size >= 9.995 ? 1 : 2);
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
  while (power < units.length - 1 && Math.abs(value) >= 0.9995 * step ** (power + 1)) power++;
  return `${power ? rounded(value / step ** power) : integer(value)} ${units[power]}`;
}

function duration(nanoseconds: number): string {
  const whole = Math.floor(nanoseconds / 1e9);
  if (whole < 120) return scaled(nanoseconds, 1000, ["ns", "us", "ms", "s"]);
  const [parts, units] = whole < 3600 ? [whole, "ms"] : [Math.floor(whole / 60), "hm"];
  return `${String(Math.floor(parts / 60))}${units[0]} ${String(parts % 60).padStart(2, "0")}${units[1]}`;
}

/** As base/units.cpp writes it. */
export function amount(value: number, unit: string): string {
  if (value === 0) return "0";
  if (unit === "ns") return duration(value);
  if (unit === "bytes") return scaled(value, 1024, ["B", "KB", "MB", "GB", "TB"]);
  return integer(value);
}

export function seconds(value: number): string {
  return amount(value * 1e9, "ns");
}

function fraction(milliseconds: number): string {
  return milliseconds % 1000 ? `.${String(milliseconds % 1000).padStart(3, "0")}` : "";
}

/** A time since the recording's start. */
export function moment(time: number): string {
  const milliseconds = Math.round(1000 * time);
  const whole = Math.floor(milliseconds / 1000);
  if (whole < 120) return `${String(milliseconds / 1000)} s`;
  const parts = [Math.floor(whole / 60) % 60, whole % 60].map((n) => String(n).padStart(2, "0"));
  if (whole >= 3600) parts.unshift(String(Math.floor(whole / 3600)));
  return parts.join(":") + fraction(milliseconds);
}

/** In the reader's time zone, with the date if a page of `length` seconds needs it. */
export function clockTime(unixTime: number, length: number): string {
  const date = new Date(Math.round(1000 * unixTime));
  const time = date.toLocaleTimeString("en-GB") + fraction(date.getMilliseconds());
  return length > 24 * 3600 ? `${date.toLocaleDateString("sv").slice(5)} ${time}` : time;
}

export function plural(count: number, noun: string): string {
  const ending = noun.endsWith("s") ? "es" : "s";
  return `${integer(count)} ${noun}${count === 1 ? "" : ending}`;
}

/** Of a function's time, the share for which the evidence stops there. */
export function maybeInlined(share: number): string {
  return `${percent(share)} of it may be code inlined here`;
}
