/** Everything that the user has chosen. It lives in the URL, so back and forward work. */
export interface State {
  /** The index of the stack that fills the width. */
  zoom: string;
  search: string;
  /** A column's key, after "-" for descending; empty for the largest change first. */
  sort: string;
}

export type Update = (change: Partial<State>) => void;

export function readState(): State {
  const fields = new URLSearchParams(location.hash.slice(1));
  const field = (name: keyof State) => fields.get(name) ?? "";
  return { zoom: field("zoom"), search: field("search"), sort: field("sort") };
}

/** `amend` leaves no step in the history, as for each further letter of a search. */
export function writeState(change: Partial<State>, amend: boolean): void {
  const fields = Object.entries({ ...readState(), ...change }).filter(([, value]) => value !== "");
  const hash = new URLSearchParams(fields).toString();
  if (hash === location.hash.slice(1)) return;
  if (amend) history.replaceState(null, "", `#${hash}`);
  else history.pushState(null, "", `#${hash}`);
}
