// What a search means, in the page and in the SVG.

/** A name, and then the shorter ways in which it is shown. */
export type Forms = string[];

/**
 * A program is often named like its functions, and its thread would match every sample. So each of
 * these is searched only if those before it have no match.
 */
const GROUPS = ["functions", "threads", "modules"] as const;
export type Group = (typeof GROUPS)[number];

export interface Query {
  group: Group;
  matches(forms: Forms): boolean;
  /** Follows the result, if the text was not taken as a regular expression over functions. */
  remark: string;
}

/** What labels, tables and folded stacks put around a name. */
const ADDITIONS = /^[+−] |(…|[ _]\[k\]| \([\w%, ]+\))+$/g;
/** These are meant as names even where none has them. As patterns they would match far more. */
const SURELY_A_NAME = /^\[[a-z][a-z ,_]{3,}\](\+0x[\da-f]+)?$|operator\(\)/;
/** Those that keep a pattern from matching its own text. */
const OPERATORS = /[\\^$*+?([{|]/;

/** Case matters only when the text has a capital letter. */
const flagsFor = (text: string) => (/\p{Lu}/u.test(text) ? "" : "i");

function plainTest(text: string): Query["matches"] {
  const pattern = new RegExp(text.replace(/[^\w\s]/g, "\\$&"), flagsFor(text));
  return (forms) => forms.some((form) => pattern.test(form));
}

function patternOf(text: string): RegExp | null {
  try {
    return new RegExp(text, flagsFor(text.replace(/\\./g, "")));
  } catch {
    return null;
  }
}

/** Text that is part of some name is that text, and anything else is a regular expression. */
function interpret(text: string, names: Forms[]): [Query["matches"], remark: string] {
  const readings = new Set([text, text.trim().replace(ADDITIONS, "") || text]);
  const plain = [...readings].map(plainTest).find((test) => names.some(test));
  const pattern = patternOf(text);
  if (!pattern) return [plain ?? (() => false), "as plain text: not a valid regex"];
  const isName = plain ? OPERATORS.test(text) : SURELY_A_NAME.test(text);
  if (isName) return [plain ?? (() => false), "as plain text"];
  return [(forms) => pattern.test(forms[0]) || !!plain?.(forms), ""];
}

export function parseQuery(text: string, namesIn: (group: Group) => Forms[]): Query {
  let unmatched: Query | undefined;
  for (const group of GROUPS) {
    const names = namesIn(group);
    const [matches, how] = interpret(text, names);
    const remarks = [group !== "functions" && group, how].filter(Boolean).join(", ");
    const query = { group, matches, remark: remarks && ` (${remarks})` };
    if (names.some(matches)) return query;
    unmatched ??= query;
  }
  return unmatched as Query;
}
