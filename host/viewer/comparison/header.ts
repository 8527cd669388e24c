// What the page of a diff opens with: the verdict, and what each side is.

import type { App } from "../app";
import { byId, element } from "../common/dom";
import type { Diff } from "../model/diff";
import { UNZOOMED } from "../state";

type Part = Node | string;

/** The functions that a sentence names become ways to pivot on them. */
function linked(app: App, sentence: string, { named }: Diff): Part[] {
  if (named.length === 0) return [sentence];
  const names = named.map(({ text }) => text.replace(/[^\w\s]/g, "\\$&")).join("|");
  const parts: Part[] = [];
  let end = 0;
  const pattern = new RegExp(`(: |mostly \\w+ )(thread )?(${names})(?=,| itself|\\.$)`, "g");
  for (const match of sentence.matchAll(pattern)) {
    const { func, text } = named.find((each) => each.text === match[3]) ?? named[0];
    const onclick = () => app.update({ ...UNZOOMED, pivot: app.scene().keys.of(func) });
    const start = match.index + match[0].length - text.length;
    parts.push(sentence.slice(end, start), element("button", { onclick, title: text }, text));
    end = start + text.length;
  }
  return [...parts, sentence.slice(end)];
}

export function drawDiffHeader(app: App, diff: Diff): void {
  document.body.classList.add("is-diff");
  byId("diff").hidden = false;
  const [lead = [], ...others] = diff.verdict.map((sentence) => linked(app, sentence, diff));
  // Only further findings scroll, so that the total's change stays in sight.
  const findings = others.filter((parts) => parts.length > 1);
  const remarks = others.filter((parts) => parts.length === 1);
  const verdict = byId("diff-verdict");
  verdict.hidden = lead.length === 0;
  verdict.classList.toggle("changed", diff.hasChanged);
  verdict.replaceChildren(
    element("p", { className: "lead" }, ...lead),
    element("ul", {}, ...findings.map((parts) => element("li", {}, ...parts))),
    element("p", {}, ...remarks.flatMap(([sentence]) => [sentence, " "])),
  );
  const sides = diff.sides.map(({ line }) => element("p", { title: line }, line));
  byId("diff-sides").replaceChildren(...sides);
}
