export interface Palette {
  ink: string;
  all: string;
  thread: string;
  /** Functions take one by their name, only so that neighbours differ. */
  warm: string[];
  kernel: string;
  kernelBand: string;
  unnamed: string;
  unnamedDots: string;
  truncated: string;
  truncatedStripes: string;
  inlinedEdge: string;
  crowd: string;
  match: string;
  matchInk: string;
}

// Ink on every fill has a contrast of at least 4.5 to 1.
const LIGHT: Palette = {
  ink: "#1c1917",
  all: "#e7e4df",
  thread: "#d3cfc8",
  warm: ["#f7b273", "#f9c47e", "#f4a678", "#f8d386", "#f6ba8c", "#f2c36b"],
  kernel: "#a9cdee",
  kernelBand: "#2f6ba3",
  unnamed: "#e2dfd9",
  unnamedDots: "#a9a398",
  truncated: "#f6dfe2",
  truncatedStripes: "#ecb9c1",
  inlinedEdge: "#c9a06f",
  crowd: "#e6d5bf",
  match: "#6d3fc0",
  matchInk: "#ffffff",
};

const DARK: Palette = {
  ink: "#fdf8f1",
  all: "#2e2c2a",
  thread: "#45423e",
  warm: ["#8f4f21", "#8a591e", "#91472b", "#7f5d1c", "#86502f", "#80541a"],
  kernel: "#27517a",
  kernelBand: "#8dbdea",
  unnamed: "#3a3835",
  unnamedDots: "#6f6b64",
  truncated: "#432a2f",
  truncatedStripes: "#7d3f4b",
  inlinedEdge: "#a8794a",
  crowd: "#4d3f30",
  match: "#cdb6fa",
  matchInk: "#1c1917",
};

export const darkScheme = matchMedia("(prefers-color-scheme: dark)");

export function currentPalette(): Palette {
  return darkScheme.matches ? DARK : LIGHT;
}
