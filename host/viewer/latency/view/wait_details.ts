// All that is known of one wait. What the kernel did not record is said to be missing.

import { element } from "../../common/dom";
import { type Profile, sourceOf, stateOf } from "../../model/profile";
import { NONE } from "../../model/tree";
import { StateId, threadName, WakerKind } from "../model/latency";
import {
  endOf,
  keyOfWait,
  neighbourOf,
  type Recording,
  trackOfWaker,
  wakersWait,
} from "../model/waits";
import { countText, momentText, stateName, ticksText } from "./words";

const MAX_FRAMES = 200;

type Part = Node | string;

const aside = (text: string) => element("p", { className: "aside" }, text);

function section(id: string, heading: string, ...parts: Part[]): HTMLElement {
  return element("section", { id }, element("h3", {}, heading), ...parts);
}

/** A button whose value is a wait's key selects that wait. */
function stepTo(recording: Recording, wait: number, text: string): HTMLElement {
  return element("button", { className: "step", value: keyOfWait(recording, wait) }, text);
}

/** "sleeping for 18 ms" */
export function stayText(recording: Recording, wait: number): string {
  const { waits } = recording.latency;
  const least = waits.isPartial[wait] ? "at least " : "";
  const sum = waits.count[wait] > 1 ? ` in ${countText(waits.count[wait], "short wait")}` : "";
  const name = stateName(recording, waits.state[wait]);
  return `${name} for ${least}${ticksText(waits.length[wait])}${sum}`;
}

function threadText(profile: Profile, thread: number): string {
  return `${threadName(profile, thread)} (${profile.threads[thread].tid})`;
}

function whoText(profile: Profile, kind: WakerKind, thread: number): string {
  if (kind === WakerKind.Thread) return threadText(profile, thread);
  return kind === WakerKind.None ? "" : kind === WakerKind.Timer ? "a timer" : "an interrupt";
}

export function wakerText({ profile, latency: { waits } }: Recording, wait: number): string {
  return whoText(profile, waits.wakerKind[wait], waits.wakerThread[wait]);
}

function earlierWakersText({ profile, latency }: Recording, wait: number): string {
  const { kind, thread } = latency.earlierWakers;
  const ends = latency.waits.earlierWakersEnd;
  const names: string[] = [];
  for (let row = ends[wait - 1] ?? 0; row < ends[wait]; row++) {
    names.push(whoText(profile, kind[row], thread[row]));
  }
  return names.length > 0 ? `It was woken by ${names.join(", and that by ")}. ` : "";
}

/** Innermost first, without the frame that only names a wait's state. */
function framesOf(profile: Profile, stack: number): number[] {
  const frames: number[] = [];
  for (let at = stack; at !== 0; at = profile.stacks.parent[at]) {
    frames.push(profile.stacks.frame[at]);
  }
  const leaf = frames.length > 0 ? profile.functions[profile.frames.function[frames[0]]] : null;
  const { name } = profile.states[stateOf(profile, stack)];
  return leaf?.names[0] === `[${name}]` ? frames.slice(1) : frames;
}

/** How many of the innermost frames say how a thread waits or wakes, rather than where. */
function mechanismDepth({ functions, frames }: Profile, stack: number[]): number {
  const place = stack.findIndex(
    (frame) => !functions[frames.function[frame]].kernel && !frames.waitMechanism[frame],
  );
  return Math.max(place, 0);
}

export function placeText({ profile, latency }: Recording, wait: number): string {
  const frames = framesOf(profile, latency.waits.stack[wait]);
  if (frames.length === 0) return "";
  const frame = frames[mechanismDepth(profile, frames)];
  return profile.functions[profile.frames.function[frame]].names[0];
}

function frameList(profile: Profile, frames: number[]): HTMLElement {
  const items = frames.slice(0, MAX_FRAMES).map((frame) => {
    const { names, module, kernel } = profile.functions[profile.frames.function[frame]];
    const source = sourceOf(profile, frame);
    const where = kernel ? "kernel" : source.slice(source.lastIndexOf("/") + 1);
    const title = [names[0], module, source].filter(Boolean).join("\n");
    return element("li", { title }, names[0], element("span", { className: "aside" }, ` ${where}`));
  });
  const more = frames.length - items.length;
  if (more > 0) items.push(element("li", { className: "aside" }, countText(more, "more frame")));
  return element("ol", { className: "stack" }, ...items);
}

function stackParts(profile: Profile, stack: number): Part[] {
  const frames = framesOf(profile, stack);
  if (frames.length === 0) return [aside("Its stack was not recorded.")];
  const depth = mechanismDepth(profile, frames);
  const outer = frameList(profile, frames.slice(depth));
  if (depth === 0) return [outer];
  const summary = element("summary", {}, countText(depth, "system frame"));
  return [element("details", {}, summary, frameList(profile, frames.slice(0, depth))), outer];
}

function wakerParts(recording: Recording, wait: number): Part[] {
  const { profile, latency } = recording;
  const { wakerKind, wakerStack } = latency.waits;
  const kind: WakerKind = wakerKind[wait];
  if (kind === WakerKind.None) {
    const why = latency.hasWakeups
      ? "No wake-up was recorded for this wait."
      : "This recording has no wake-ups, so this sleep includes any wait for a CPU that followed " +
        "it. They need root, CONFIG_FTRACE and CONFIG_ENABLE_DEFAULT_TRACERS.";
    return [element("p", {}, element("b", {}, "Not known")), aside(why)];
  }
  const parts: Part[] = [element("p", {}, element("b", {}, wakerText(recording, wait)))];
  if (kind === WakerKind.Thread) {
    const own = wakersWait(recording, wait);
    const stay = own === NONE ? "" : stayText(recording, own);
    if (own !== NONE) parts.push(stepTo(recording, own, `Meanwhile it was ${stay}`));
    else if (trackOfWaker(recording, wait)) parts.push(aside("No wait of its own is known here."));
    else parts.push(aside(`${earlierWakersText(recording, wait)}Its own waits are not here.`));
  }
  const hasStack = kind === WakerKind.Thread || wakerStack[wait] !== 0;
  return hasStack ? [...parts, ...stackParts(profile, wakerStack[wait])] : parts;
}

function ranInsteadSection({ profile, latency }: Recording, wait: number): Part {
  const { waits, ranInstead } = latency;
  const state: StateId = waits.state[wait];
  const items: HTMLElement[] = [];
  for (let row = waits.ranInsteadEnd[wait - 1] ?? 0; row < waits.ranInsteadEnd[wait]; row++) {
    const [thread, length] = [ranInstead.thread[row], ranInstead.length[row]];
    const title = thread === 0 ? "The CPU was idle" : threadText(profile, thread - 1);
    const cells = [title, ticksText(length)].map((text) => element("span", {}, text));
    const item = element("li", { title }, ...cells);
    item.style.setProperty("--share", `${(100 * length) / Math.max(waits.length[wait], 1)}%`);
    items.push(item);
  }
  const list = items.length > 0 ? element("ol", {}, ...items) : aside("This was not recorded.");
  if (state !== StateId.Sleeping) return section("ran-instead", "Ran instead", list);
  if (items.length === 0) return "";
  const doubt = aside("The thread may have been waiting for the CPU meanwhile, or still asleep.");
  return section("ran-instead", "Ran just before it did", list, doubt);
}

/** A sleep and the wait for a CPU after it are two halves of one absence. */
function otherHalf(recording: Recording, wait: number): Part[] {
  const { latency } = recording;
  const isIn = (one: number, state: StateId) => latency.waits.state[one] === Number(state);
  const follows = (sleep: number, next: number) =>
    isIn(sleep, StateId.Sleeping) &&
    isIn(next, StateId.Runnable) &&
    latency.waits.isRough[sleep] + latency.waits.isRough[next] === 0 &&
    endOf(latency, sleep) === latency.waits.start[next];
  const [before, after] = [-1, 1].map((step) => neighbourOf(recording, wait, step));
  if (follows(wait, after)) {
    return [" ", stepTo(recording, after, `Then it was ${stayText(recording, after)}.`)];
  }
  if (!follows(before, wait)) return [];
  return [" ", stepTo(recording, before, `Before that it was ${stayText(recording, before)}.`)];
}

export function waitTitle(recording: Recording, wait: number): string {
  const thread = recording.latency.waits.thread[wait];
  return `${threadText(recording.profile, thread)} was ${stayText(recording, wait)}`;
}

export function waitParts(recording: Recording, wait: number): Part[] {
  const { profile, latency } = recording;
  const { waits } = latency;
  const state: StateId = waits.state[wait];
  const when = waits.isRough[wait] ? "Near" : "From";
  const time = [
    `${when} ${momentText(waits.start[wait])}, on CPU ${waits.cpu[wait]}.`,
    waits.isRough[wait] ? " The board summed short waits here, and kept no exact time." : "",
    waits.isPartial[wait] ? " Its start or end was not seen." : "",
  ];
  const borrowed = "This stack is borrowed from a similar wait of the thread.";
  const stack = stackParts(profile, waits.stack[wait]);
  if (waits.hasBorrowedStack[wait]) stack.unshift(aside(borrowed));
  const sections = [
    section("wait-stack", "Waited in", ...stack),
    state === StateId.Sleeping ? section("waker", "Woken by", ...wakerParts(recording, wait)) : "",
    ranInsteadSection(recording, wait),
  ];
  return [
    element("p", { className: "aside" }, ...time, ...otherHalf(recording, wait)),
    element("div", { id: "wait-parts" }, ...sections),
  ];
}
