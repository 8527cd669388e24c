/** Everything that the user has chosen. The page is a function of this and the profile. */
export interface State {
  measure: number;
  /** The functions from the root to the box that fills the width. */
  zoom: number[];
  search: string;
  /** The node under the pointer or the keyboard. Of the moment, unlike the rest. */
  cursor: Cursor | null;
}

export interface Cursor {
  node: number;
  /** In the window; absent when the keyboard put the cursor here. */
  pointer?: { x: number; y: number };
}

export type Update = (change: Partial<State>) => void;

export const INITIAL_STATE: State = { measure: 0, zoom: [], search: "", cursor: null };
