// The verdict, and the table of call sites and mappings.

import { byId, element } from "../common/dom";
import type { Profile } from "../model/profile";
import { blankCanvas } from "../view/canvas";
import type { Palette } from "../view/palette";
import type { Mapping, Memory, Owned, Shown, Site } from "./model";
import { colourOf, shortName, sizeText } from "./model";

const SPARK_WIDTH = 40;
const SPARK_HEIGHT = 16;

/** On a scale of its own, since the chart may show a slow leak as a hairline. */
function sparkline({ live }: Site, colour: string): HTMLElement {
  if (live.length === 0) return element("span", {});
  const canvas = element("canvas", {});
  const context = blankCanvas(canvas, SPARK_WIDTH, SPARK_HEIGHT);
  const peak = Math.max(1, ...live);
  context.moveTo(0, SPARK_HEIGHT);
  live.forEach((bytes, i) => {
    context.lineTo((SPARK_WIDTH * i) / (live.length - 1), (SPARK_HEIGHT - 1) * (1 - bytes / peak));
  });
  context.lineTo(SPARK_WIDTH, SPARK_HEIGHT);
  context.fillStyle = colour;
  context.fill();
  return canvas;
}

function cells(name: string, aside: string, trend: string, bytes: number): HTMLElement[] {
  const where = element("span", { className: "aside" }, aside);
  return [
    element("span", { className: "site" }, element("span", {}, name), " ", where),
    element("span", { className: "trend" }, trend),
    element("span", { className: "live" }, sizeText(bytes)),
  ];
}

const ownerText = ({ process, pid }: Owned) => `${process} (${pid})`;
const pidText = ({ processCount }: Shown, { pid }: Owned) => (processCount > 1 ? `pid ${pid}` : "");

function siteRow(profile: Profile, shown: Shown, site: Site, palette: Palette): HTMLElement {
  const name = shortName(profile, site);
  const place = site.file && site.line ? `${site.file}:${site.line}` : site.file;
  const aside = [place.slice(place.lastIndexOf("/") + 1), pidText(shown, site)];
  const peak = `at most ${sizeText(site.peakBytes)}`;
  const row = element(
    "button",
    {
      className: site.grows ? "row grows" : "row",
      value: String(site.func),
      title: [site.name, place, ownerText(site), site.detail, peak].filter(Boolean).join("\n"),
    },
    sparkline(site, colourOf(site, shown, palette)),
    ...cells(name, aside.filter(Boolean).join(" · "), site.trend, site.liveBytes),
  );
  row.dataset.key = [site.pid, site.name, place].join();
  return row;
}

function mappingRow(shown: Shown, mapping: Mapping): HTMLElement {
  const { name, start, length, grownBytes, usedBytes } = mapping;
  const title = `${sizeText(length)} mapped at ${start}\n${ownerText(mapping)}`;
  const aside = [name && start, pidText(shown, mapping)].filter(Boolean).join(" · ");
  return element(
    "p",
    { className: "row mapping grows", title },
    ...cells(name || start, aside, `+${sizeText(grownBytes)}`, usedBytes),
  );
}

function heading(...texts: string[]): HTMLElement {
  const classes = ["site", "trend", "live"];
  const spans = texts.map((text, i) => element("span", { className: classes[i] }, text));
  return element("p", { className: "row heading" }, ...spans);
}

/** What grows comes first, whether sites or mappings. */
function sections(profile: Profile, shown: Shown, palette: Palette): HTMLElement[] {
  const rowsOf = (growing: boolean) =>
    shown.sites
      .filter(({ grows }) => grows === growing)
      .map((site) => siteRow(profile, shown, site, palette));
  const [growing, others] = [rowsOf(true), rowsOf(false)];
  const aside = (text: string) => others.push(element("p", { className: "aside" }, text));
  if (shown.sites.length === 0) aside("No site holds any sampled block.");
  const unlisted = shown.unlistedSites.toLocaleString("en");
  if (shown.unlistedSites > 0) aside(`The recording has ${unlisted} more.`);
  const section = (headings: string[], rows: HTMLElement[]) =>
    rows.length > 0 ? [element("div", {}, heading(...headings), ...rows)] : [];
  const ofSites = ["Call site", "Growth", "Live"];
  const mappings = shown.mappings.map((mapping) => mappingRow(shown, mapping));
  if (mappings.length === 0) return section(ofSites, [...growing, ...others]);
  return [
    ...section(ofSites, growing),
    ...section(["Anonymous mapping", "Grew by", "In use"], mappings),
    ...section(ofSites, others),
  ];
}

/** A live update keeps the focus. */
export function fillSites(profile: Profile, shown: Shown, palette: Palette): void {
  const list = byId("sites");
  const focused = list.querySelector<HTMLElement>("button:focus")?.dataset.key;
  list.replaceChildren(...sections(profile, shown, palette));
  const buttons = [...list.querySelectorAll("button")];
  buttons.find(({ dataset }) => dataset.key === focused)?.focus({ preventScroll: true });
}

export function markPivot(pivot: number): void {
  for (const button of byId("sites").querySelectorAll("button")) {
    button.ariaPressed = String(Number(button.value) === pivot);
  }
}

export function drawVerdict({ verdict, sites, mappings }: Memory): void {
  const target = byId("verdict");
  const [answer = "", ...more] = verdict;
  target.classList.toggle("grows", mappings.length > 0 || sites.some(({ grows }) => grows));
  const parts = [element("b", {}, answer), ...more.map((sentence) => ` ${sentence}`)];
  if (target.textContent !== verdict.join(" ")) target.replaceChildren(...parts);
}
