/** As on the command line, where case matters. */
export function compile(pattern: string, flags = ""): RegExp | undefined {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return undefined;
  }
}

/** A pattern that matches just that text. */
export function escaped(text: string): string {
  return text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
}

/** A search finds its own text, such as `long[]`, and also what it matches as a pattern. */
export function searchFor(text: string): (name: string) => boolean {
  // Case counts only once the pattern has a capital letter.
  const flags = /(?<!\\)[A-Z]/.test(text) ? "" : "i";
  const literal = new RegExp(escaped(text), flags);
  // Nothing follows the end, so such a `$` is that of `Map$Entry`.
  const pattern = compile(text.replace(/(?<!\\)\$(?=[\w$.[\\(])/g, "\\$"), flags);
  return (name) => pattern?.test(name) === true || literal.test(name);
}
