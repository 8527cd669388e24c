import type { Cursor, Note } from "../app";
import { byId, element } from "../common/dom";
import { percentText } from "../common/text";
import { changeFacts } from "../comparison/words";
import { ROW_HEIGHT } from "../layout";
import type { Gap } from "../model/gaps";
import { NONE, ROOT } from "../model/tree";
import type { MergedTree } from "../model/merged_tree";
import { Kind, sourceOf } from "../model/profile";
import { statesOfNode } from "../model/states";
import type { Spot } from "../rows";
import { rememberLast, type Scene } from "../scene";
import { describeGap } from "./gaps";
import { scroller } from "./graph";
import { amountText } from "./surround";
import { gapAt } from "./timeline";

const OFFSET = 14;
const MARGIN = 8;
const tooltip = byId("tooltip");

const KIND_NOTES = {
  [Kind.Code]: "",
  [Kind.Unnamed]: "no symbol for this address",
  [Kind.Truncated]: "stacks that could not be unwound to their root",
  [Kind.Thread]: "every thread of this name",
  [Kind.All]: "",
  [Kind.Process]: "every process of this name",
};

function stateText({ profile, measure }: Scene, tree: MergedTree, node: number): string {
  if (!measure.hasDuration) return "";
  const parts = statesOfNode(tree, node).flatMap((weight, state) => {
    const amount = weight < tree.total[node] ? `${amountText(weight, measure)} ` : "";
    return weight > 0 ? amount + profile.states[state].name : [];
  });
  return parts.join(", ");
}

function facts(scene: Scene, tree: MergedTree, node: number): string[][] {
  const { profile, measure, weights } = scene;
  const id = tree.func[node];
  const func = profile.functions[id];
  const share = (part: number) => percentText(part, weights.whole);
  const cost = (part: number) => `${share(part)} · ${amountText(part, measure)}`;
  const [self, total, inlined] = [tree.self(node), tree.total[node], tree.inlined(node)];
  const [allSelf, allTotal] = [weights.ofFunction.self[id], weights.ofFunction.total[id]];
  const elsewhere = allTotal !== total || allSelf !== (self ?? 0);
  const frame = tree.frame(node);
  const inlining = inlined === total ? "inlined" : "partly inlined";
  const notes = [func.kernel && "kernel", inlined > 0 && inlining, KIND_NOTES[func.kind]];
  const costs = [
    ["Total", cost(total)],
    ["Self", self === null ? "" : cost(self)],
    ["Everywhere", elsewhere ? `${share(allTotal)} total · ${share(allSelf)} self` : ""],
  ];
  return [
    ...(scene.comparison ? changeFacts(scene.comparison, tree, node, amountText) : costs),
    ["State", stateText(scene, tree, node)],
    ["Module", func.module],
    ["Source", frame === NONE ? "" : sourceOf(profile, frame)],
    ["Kind", notes.filter(Boolean).join(", ")],
  ];
}

function hint({ state }: Scene, byKeys: boolean): string {
  if (byKeys) return "Enter: callers and callees · Z: zoom";
  const [plain, shifted] = ["callers and callees", "zoom"];
  return state.click === "zoom"
    ? `Click: ${shifted} · Shift-click: ${plain}`
    : `Click: ${plain} · Shift-click: ${shifted}`;
}

function write(heading: string, facts: string[][], footer: string): void {
  const rows = facts.flatMap(([name, value]) =>
    value ? [element("dt", {}, name), element("dd", {}, value)] : [],
  );
  tooltip.replaceChildren(
    element("strong", {}, heading),
    element("dl", {}, ...rows),
    footer && element("p", {}, footer),
  );
}

type Subject = MergedTree | Gap | Note;

/** Screen readers announce every rewrite. */
const fill = rememberLast((scene: Scene, of: Subject, node: number, byKeys: boolean) => {
  if (Array.isArray(of)) return write(...of);
  if ("cause" in of) {
    const { heading, facts } = describeGap(scene.profile, of);
    return write(heading, facts, "");
  }
  const tree = of;
  const name = scene.profile.functions[tree.func[node]].names[0];
  write(name, facts(scene, tree, node), node === ROOT ? "" : hint(scene, byKeys));
});

function moveBeside({ x, y }: { x: number; y: number }): void {
  const { width, height } = tooltip.getBoundingClientRect();
  const left = Math.min(x + OFFSET, innerWidth - width - MARGIN);
  const top = y + OFFSET + height + MARGIN > innerHeight ? y - OFFSET - height : y + OFFSET;
  const place = (offset: number) => `${Math.round(Math.max(MARGIN, offset))}px`;
  tooltip.style.transform = `translate(${place(left)}, ${place(top)})`;
}

export function drawTooltip(scene: Scene, spot: Spot | null, cursor: Cursor | null): void {
  if (cursor?.by === "note") {
    tooltip.hidden = false;
    fill(scene, cursor.note, NONE, false);
    return moveBeside(cursor);
  }
  if (cursor?.by === "timeline") {
    const gap = gapAt(scene, cursor.x);
    tooltip.hidden = !gap;
    if (gap) fill(scene, gap, NONE, false);
    return moveBeside(cursor);
  }
  tooltip.hidden = !spot;
  if (!spot) return;
  fill(scene, spot.tree, spot.box.node, cursor?.by === "keys");

  const graph = scroller.getBoundingClientRect();
  const corner = {
    x: graph.left + spot.box.x,
    y: graph.top - scroller.scrollTop + (spot.row + 0.5) * ROW_HEIGHT,
  };
  moveBeside(cursor?.by === "pointer" ? cursor : corner);
}
