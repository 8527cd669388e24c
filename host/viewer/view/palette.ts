import changeColours from "../comparison/colours.json";
import { isPrinting } from "./paper";

export interface Palette {
  ink: string;
  all: string;
  thread: string;
  /**
   * By self cost, from none to most. Lightness changes with saturation, for colour-blind eyes.
   * User code is warm and the kernel blue, but in a graph with waits each thread state names one.
   */
  ramps: Record<string, string[]>;
  kernelBand: string;
  /** In a graph with waits, where blue means sleeping. */
  neutralBand: string;
  unnamed: string;
  unnamedDots: string;
  truncated: string;
  truncatedStripes: string;
  inlinedEdge: string;
  crowd: string;
  match: string;
  matchInk: string;
  highlight: string;
  muted: string;
  /** The timeline's: bars, what lies behind them, and what covers those out of range. */
  activity: string;
  track: string;
  veil: string;
  /** Where its samples are missing. */
  gap: string;
  gapLines: string;
  /** The memory chart's: warm for sites that grow, cool for other leading ones, and the rest. */
  growingSites: string[];
  steadySites: string[];
  otherSites: string;
  /** The heat map's, from the least activity to the most. */
  heat: string[];
  /** A comparison's. The ramps are by size of change. */
  change: typeof changeColours.light;
}

// Ink on every fill has a contrast of at least 4.5 to 1.
const LIGHT: Palette = {
  ink: "#1c1917",
  all: "#e7e4df",
  thread: "#d3cfc8",
  ramps: {
    warm: ["#f4e4d0", "#f8d5a8", "#fbc07b", "#fba54e", "#f7832a"],
    blue: ["#dce8f3", "#c2dbf2", "#a3cbf2", "#80b8f2", "#57a0f0"],
    green: ["#dcecdd", "#c3e3c8", "#a5d8b0", "#83ca96", "#5cba7b"],
    violet: ["#f0e0ee", "#ebcbe9", "#e3b1e2", "#d996da", "#cd79d1"],
  },
  kernelBand: "#2f6ba3",
  neutralBand: "#1c191799",
  unnamed: "#e2dfd9",
  unnamedDots: "#1c191759",
  truncated: "#f6dfe2",
  truncatedStripes: "#ecb9c1",
  inlinedEdge: "#c9a06f",
  crowd: "#ebe3d8",
  match: "#6d3fc0",
  matchInk: "#ffffff",
  highlight: "#e2d5fa",
  muted: "#5f5a54",
  activity: "#eeb06c",
  track: "#f3f0eb",
  veil: "#fcfbf9b8",
  gap: "#d9dee6",
  gapLines: "#64748b",
  growingSites: ["#d9480f", "#f5b841", "#9f1d4d", "#f59c8c"],
  steadySites: ["#57a0f0", "#2f8f6b", "#b79be8", "#2f5f96", "#8fd3c0", "#6d5a9e"],
  otherSites: "#c9c4bb",
  heat: ["#fbeccb", "#fbdba0", "#fbc478", "#f9a552", "#f07f33", "#d9541f", "#ab2b20", "#66102a"],
  change: changeColours.light,
};

const DARK: Palette = {
  ink: "#fdf8f1",
  all: "#2e2c2a",
  thread: "#45423e",
  ramps: {
    warm: ["#41362c", "#5b4026", "#784819", "#974e0d", "#b85000"],
    blue: ["#2b3643", "#28425f", "#224e7e", "#195aa0", "#0c66c6"],
    green: ["#2a3a2f", "#27472f", "#225532", "#1a6335", "#0c7238"],
    violet: ["#3d2f3f", "#523057", "#693070", "#812d8b", "#9b26a8"],
  },
  kernelBand: "#6a9bcb",
  neutralBand: "#fdf8f180",
  unnamed: "#3a3835",
  unnamedDots: "#fdf8f152",
  truncated: "#432a2f",
  truncatedStripes: "#7d3f4b",
  inlinedEdge: "#a8794a",
  crowd: "#332d27",
  match: "#cdb6fa",
  matchInk: "#1c1917",
  highlight: "#4d3a78",
  muted: "#aca69d",
  activity: "#a5692c",
  track: "#232220",
  veil: "#191817b8",
  gap: "#333b47",
  gapLines: "#8d9bb0",
  growingSites: ["#e8683f", "#e0b040", "#b83a68", "#f2a99b"],
  steadySites: ["#4b92e0", "#2f8060", "#ab92dc", "#2f5f96", "#7cc4b0", "#6d5a9e"],
  otherSites: "#57534e",
  heat: ["#3a2c24", "#553520", "#76401b", "#9c4d15", "#c56314", "#e88a26", "#fbbd57", "#fff3c4"],
  change: changeColours.dark,
};

/** Paper is always light. */
export const darkScheme = matchMedia("screen and (prefers-color-scheme: dark)");

export function currentPalette(): Palette {
  return darkScheme.matches && !isPrinting() ? DARK : LIGHT;
}
