const DOTTED = /^[\p{L}\d_$]+(?:\.[\p{L}_$<][\p{L}\d_$<>[\]-]*)+(?=$|[(:])/u;
// Of files, and of the copies that a C compiler makes of a function.
const NOT_A_METHOD = /\.(?:so|jar|java|py|cold|isra|part|constprop|llvm|lto_priv)\b/;

/** Without the arguments of its templates, which hold `::` of their own. */
function withoutTemplates(name: string): string {
  let [text, depth] = ["", 0];
  for (const letter of name.slice(0, 2000)) {
    if (letter === "<" && depth++ === 0) text += "<…>";
    else if (letter === ">" && depth > 0) depth--;
    else if (depth === 0) text += letter;
  }
  return depth === 0 ? text : name;
}

/** Ever shorter forms: a name loses its package or namespace, then its class, and never its method. */
function shorterNames(name: string): string[] {
  const dotted = DOTTED.exec(name)?.[0];
  if (dotted && !NOT_A_METHOD.test(dotted)) {
    const parts = dotted.split(".");
    const type = parts.findIndex((part) => /^\p{Lu}/u.test(part));
    const starts = [type < 0 ? parts.length - 2 : type, parts.length - 1];
    // A constructor's name says nothing without its class.
    if (name.includes(".<")) starts.pop();
    return starts.map((start) => parts.slice(start).join(".") + name.slice(dotted.length));
  }
  if (!name.includes("::")) return [];
  const plain = withoutTemplates(name);
  const head = plain.replaceAll("(anonymous namespace)::", "").split(/(?<!operator)\(/)[0];
  const parts = head.split("::");
  return [plain, parts.slice(-2).join("::"), parts[parts.length - 1]];
}

/** `Class.method`. */
export function shortName(name: string): string {
  return shorterNames(name).at(0) ?? name;
}

/** `run` alone says little, so spare room goes to what precedes it. */
function withEndOfClass(
  longer: string,
  name: string,
  room: number,
  widthOf: (text: string) => number,
): string {
  const FEWEST_LETTERS = 5;
  if (!longer.endsWith(name)) return name;
  const most = Math.floor((longer.length * room) / widthOf(longer));
  for (let length = most; length >= name.length + FEWEST_LETTERS; length--) {
    if (widthOf(`…${longer.slice(-length)}`) <= room) return `…${longer.slice(-length)}`;
  }
  return name;
}

/** The longest form of a name that fits. The last resort is the start of its method. */
export function fit(name: string, room: number, widthOf: (text: string) => number): string {
  if (widthOf(name) <= room) return name;
  const forms = shorterNames(name);
  const fitting = forms.findIndex((form) => widthOf(form) <= room);
  if (fitting > 0) return withEndOfClass(forms[fitting - 1], forms[fitting], room, widthOf);
  if (fitting === 0) return forms[0];
  let text = (forms.at(-1) ?? name).slice(0, 400);
  for (let width = widthOf(`${text}…`); text && width > room; width = widthOf(`${text}…`)) {
    text = text.slice(0, Math.min(Math.floor((text.length * room) / width), text.length - 1));
  }
  return text.length > 1 ? `${text}…` : "";
}
