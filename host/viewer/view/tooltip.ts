import { byId, element } from "../common/dom";
import { percentText } from "../common/text";
import { boxOf, ROW_HEIGHT } from "../layout";
import { NONE, ROOT } from "../model/call_tree";
import { Kind, sourceOf } from "../model/profile";
import type { Scene } from "../scene";
import { scroller } from "./graph";

const OFFSET = 14;
const MARGIN = 8;
const tooltip = byId("tooltip");

const KIND_NOTES = {
  [Kind.Code]: "",
  [Kind.Unnamed]: "no symbol for this address",
  [Kind.Truncated]: "stacks that could not be followed to their root",
  [Kind.Thread]: "every thread of this name",
  [Kind.All]: "",
};

function contents({ profile, measure, tree }: Scene, node: number): Node[] {
  const func = profile.functions[tree.func[node]];
  const weight = (part: number) =>
    `${percentText(part, tree.total[ROOT])} · ${part.toLocaleString("en")} ${
      part === 1 && measure.unit === "samples" ? "sample" : measure.unit
    }`;
  const inlined = tree.inlined[node] === tree.total[node] ? "inlined" : "partly inlined";
  const notes = [func.kernel && "kernel", tree.inlined[node] > 0 && inlined, KIND_NOTES[func.kind]];
  const facts = [
    ["Total", weight(tree.total[node])],
    ["Self", weight(tree.self[node])],
    ["Module", func.module],
    ["Source", tree.frame[node] === NONE ? "" : sourceOf(profile, tree.frame[node])],
    ["Kind", notes.filter(Boolean).join(", ")],
  ];
  const rows = facts.flatMap(([name, value]) =>
    value ? [element("dt", {}, name), element("dd", {}, value)] : [],
  );
  return [element("strong", {}, func.names[0]), element("dl", {}, ...rows)];
}

export function drawTooltip(scene: Scene): void {
  const { cursor, layout, tree } = scene;
  const box = cursor && boxOf(layout, tree, cursor.node);
  tooltip.hidden = !box;
  if (!box) return;
  // Screen readers announce every rewrite.
  const parts = contents(scene, box.node);
  if (parts.map((part) => part.textContent).join("") !== tooltip.textContent) {
    tooltip.replaceChildren(...parts);
  }

  const graph = scroller.getBoundingClientRect();
  const { x, y } = cursor.pointer ?? {
    x: graph.left + box.x,
    y: graph.top - scroller.scrollTop + (tree.depth[box.node] + 0.5) * ROW_HEIGHT,
  };
  const { width, height } = tooltip.getBoundingClientRect();
  const left = Math.min(x + OFFSET, innerWidth - width - MARGIN);
  const top = y + OFFSET + height + MARGIN > innerHeight ? y - OFFSET - height : y + OFFSET;
  const place = (offset: number) => `${Math.round(Math.max(MARGIN, offset))}px`;
  tooltip.style.transform = `translate(${place(left)}, ${place(top)})`;
}
