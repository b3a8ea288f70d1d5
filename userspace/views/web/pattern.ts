export function compile(pattern: string): RegExp | undefined {
  try {
    // Case counts only once the pattern has a capital letter.
    return new RegExp(pattern, /(?<!\\)[A-Z]/.test(pattern) ? "" : "i");
  } catch {
    return undefined;
  }
}
