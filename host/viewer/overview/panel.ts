// What the page opens with: the busiest processes, the user's own functions and the hottest path.

import type { App } from "../app";
import { byId, element } from "../common/dom";
import type { Measure, Overview, OverviewItem, Profile } from "../model/profile";
import { rememberLast } from "../scene";
import { UNZOOMED } from "../state";

function nameOf(app: App, profile: Profile, item: OverviewItem): HTMLElement {
  if (item.function === undefined) return element("span", {}, item.name);
  const key = app.scene().keys.of(item.function);
  const title = `Show the callers and callees of ${profile.functions[item.function].names[0]}`;
  const onclick = () => app.update({ ...UNZOOMED, pivot: key });
  return element("button", { title, onclick, value: key }, item.name);
}

function linesOf(app: App, profile: Profile, overview: Overview): HTMLElement[] {
  const share = (text: string) => element("b", {}, text);
  const entry = (item: OverviewItem, rank: number) => {
    const detail = rank === 0 && item.detail ? [element("small", {}, item.detail)] : [];
    const title = item.detail;
    return element("li", { title }, share(item.share), nameOf(app, profile, item), ...detail);
  };
  const line = (id: string, label: string, title: string, ...parts: HTMLElement[]) =>
    element("div", { id }, element("dt", { title }, label), element("dd", {}, ...parts));
  const list = (items: HTMLElement[]) => element("ol", {}, ...items);

  const { processes, own, ownNote, isOwnGuessed, path, pathShare } = overview;
  const lines = [];
  if (processes.length > 0) {
    lines.push(line("busiest", "Processes", "", list(processes.map(entry))));
  }
  if (own.length > 0) {
    const label = isOwnGuessed ? "Your code (guessed)" : "Your code";
    lines.push(line("own-code", label, ownNote, list(own.map(entry))));
  } else if (ownNote) {
    lines.push(line("own-code", "Your code", "", element("small", {}, ownNote)));
  }
  if (path.length > 0) {
    const steps = path.map((item) => element("li", {}, nameOf(app, profile, item)));
    lines.push(line("hottest-path", "Hottest path", "", share(pathShare), list(steps)));
  }
  return lines;
}

export const drawOverview = rememberLast((app: App, profile: Profile, { overview }: Measure) => {
  const panel = byId("overview-lines");
  const lines = overview ? linesOf(app, profile, overview) : [];
  // A live page draws it again every second.
  const focused = panel.querySelector<HTMLButtonElement>("button:focus")?.value;
  panel.hidden = lines.length === 0;
  panel.replaceChildren(...lines);
  [...panel.querySelectorAll("button")].find(({ value }) => value === focused)?.focus();
});
