import type { Scene } from "./scene";
import type { State } from "./state";

/** A tooltip's heading, its facts as names and values, and its footer. */
export type Note = [heading: string, facts: string[][], footer: string];

/** What is being pointed at. Of the moment, unlike the State, but it too outlives a live update. */
export type Cursor =
  | { by: "pointer"; x: number; y: number }
  | { by: "timeline"; x: number; y: number }
  | { by: "note"; x: number; y: number; note: Note }
  | { by: "keys"; callers: boolean; trail: string[] }
  | { by: "table"; key: string };

/**
 * "step" is a new entry in the browser's history. "run" is one too, but the same settings changed
 * again join it, as in typing. "preview" leaves the history alone.
 */
export type Change = "step" | "run" | "preview";

/** What input reads and changes. */
export interface App {
  scene(): Scene;
  update(change: Partial<State>, kind?: Change): void;
  cursor(): Cursor | null;
  point(cursor: Cursor | null): void;
}
