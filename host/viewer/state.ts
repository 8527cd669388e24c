/** Only a page with waits or spans has these. */
const LATENCY_STATE = {
  /** The seconds at the edges of the threads' tracks. Empty follows `from` and `to`. */
  left: "",
  right: "",
  /** As keyOfWait writes it. */
  wait: "",
  /** Or "waits": what is below the timeline. */
  pane: "graph",
  /** The name in the histogram. Empty for the first. */
  span: "",
  /** In nanoseconds. If either is set, only the time in spans of such a length counts. */
  least: "",
  below: "",
};

/**
 * Everything that the user has chosen, as it is spelled in the URL's fragment. The page is a
 * function of this and the profile. Functions are named by their Keys.
 */
const COMMON_STATE = {
  /** Empty for the first. */
  measure: "",
  /** Or "inverted". */
  view: "top-down",
  pivot: "",
  /** The functions from the root or the pivot to the box that fills the width. */
  zoom: [] as string[],
  /** Or "callers": the side of the pivot that `zoom` is on. */
  side: "callees",
  /** Or "zoom": what a plain click does. */
  click: "pivot",
  search: "",
  /** Seconds since the recording began. */
  from: "",
  to: "",
  /** Or "rest": what the time from `from` to `to` is compared with. */
  compare: "",
  pid: "",
  tid: "",
  cpu: "",
  /** The table's column, after "-" for descending order. */
  sort: "-self",
  /** Or "hidden". */
  table: "shown",
  timeline: "shown",
  source: "shown",
  memory: "shown",
  /** Or "shown" or "hidden". Empty leaves it to the recording's length. */
  heat: "",
  /** The seconds at the edges of the heat map. Empty for those of the recording. */
  heatFrom: "",
  heatTo: "",
};

export type State = typeof COMMON_STATE & typeof LATENCY_STATE;
export const INITIAL_STATE = COMMON_STATE as State;
export type Setting = Exclude<keyof State, "zoom">;

export const UNZOOMED: Partial<State> = { zoom: [], side: "callees" };
export const WHOLE_GRAPH: Partial<State> = { ...UNZOOMED, pivot: "" };
export const ANY_TIME = { from: "", to: "", compare: "" };
export const UNFILTERED = { from: "", to: "", pid: "", tid: "", cpu: "" };
if (WITH_LATENCY) {
  Object.assign(INITIAL_STATE, LATENCY_STATE);
  Object.assign(UNFILTERED, { least: "", below: "" });
}

const SETTINGS = Object.keys(INITIAL_STATE).filter((key) => key !== "zoom") as Setting[];

export function hasRange({ from, to }: State): boolean {
  return from !== "" || to !== "";
}

/** A time of the state, as a tick. */
export function tickOf(seconds: string, tickNs: number, otherwise: number): number {
  const tick = Math.round((Number(seconds) * 1e9) / tickNs);
  return seconds === "" || Number.isNaN(tick) ? otherwise : tick;
}

export function secondsOf(tick: number, tickNs: number): string {
  return String((Math.round(tick) * tickNs) / 1e9);
}

export function toFragment(state: State): string {
  const changed = SETTINGS.filter((key) => state[key] !== INITIAL_STATE[key]);
  const settings = changed.map((key) => [key, state[key]]);
  const pairs = [...settings, ...state.zoom.map((key) => ["zoom", key])];
  return "#" + new URLSearchParams(pairs).toString().replace(/%40/g, "@");
}

export function fromFragment(fragment: string): State {
  const given = new URLSearchParams(fragment.slice(1));
  const state = { ...INITIAL_STATE, zoom: given.getAll("zoom") };
  for (const key of SETTINGS) state[key] = given.get(key) ?? state[key];
  return state;
}
