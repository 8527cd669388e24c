// Diffs of made-up profiles, written by the program as a user runs it.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join, parse } from "node:path";
import { MARKUP } from "./harness";

export const ODD = ["</script>", "a<b&c>", "=1+1", "]]>", "处理请求"];
export const TOWER_HEIGHT = 120;

type Samples = [process: string, thread: string, cpu: number, stack: string, count: number];

/** As `perf script` prints them, a millisecond apart. Ids start from `firstId`. */
function perfScript(firstId: number, samples: Samples[]): string {
  const ids = [...new Set(samples.flatMap(([process, thread]) => [process, thread]))];
  const idOf = (name: string) => firstId + ids.indexOf(name);
  let ms = 0;
  const lines = samples.flatMap(([process, thread, cpu, stack, count]) => {
    const frames = stack.split(";").reverse();
    const callers = frames.map((name) => `\t1000 ${name}+0x10 (/bin/${process})\n`).join("");
    const task = `${thread} ${idOf(process)}/${idOf(thread)} [00${cpu}]`;
    const line = () => `${task} ${(++ms / 1000).toFixed(6)}: 1000000 cpu-clock:\n${callers}`;
    return Array.from({ length: count }, line);
  });
  return lines.join("\n");
}

function board(side: number): string {
  const samples: Samples[] = [
    ["gateway", "gateway", 0, "main;parse", [300, 900][side]],
    ["gateway", "gateway", 1, "main;send", 700],
    ["gateway", "uplink", 1, "start;upload", 500],
    ["logger", "logger", 0, "loop;flush", [500, 600][side]],
    ["logger", "rotate", 0, "start;compress", [0, 300][side]],
  ];
  return perfScript(100 * (1 + side), samples);
}

function programs(side: number): string {
  const samples = Array.from({ length: 40 }, (_, index): Samples => {
    const name = `prog${String(index).padStart(2, "0")}`;
    return [name, name, 0, "main;work", side === 1 && index === 17 ? 1100 : 100];
  });
  return perfScript(100, samples);
}

/** 200 functions, drawn by chance from shares that differ for a few. */
function drawn(side: number): string {
  let seed = 1 + side;
  const random = () => (seed = (seed * 48271) % 0x7fffffff) / 0x7fffffff;
  const counts = new Map<string, number>();
  for (let sample = 0; sample < 20_000; sample++) {
    const planted = side === 1 && random() < 0.06;
    const leaf = Math.floor(planted ? 20 + 15 * random() ** 2 : 200 * random() ** 3);
    const stack = `main;stage_${leaf % 7};f_${leaf}`;
    counts.set(stack, (counts.get(stack) ?? 0) + 1);
  }
  return [...counts].map((entry) => entry.join(" ")).join("\n");
}

/** Its deepest box is at the graph's right edge, and is the only one that is darkest blue. */
function tower(side: number): string {
  const levels = Array.from({ length: TOWER_HEIGHT }, (_, depth) => `tower_${depth}`).join(";");
  const [grown, shrunk] = side === 0 ? [1000, 4000] : [4000, 1000];
  return `main;base 5000\nmain;${levels};grown ${grown}\nmain;${levels};shrunk ${shrunk}`;
}

const SIDES: Record<string, (side: number) => string> = {
  release: (side) =>
    [
      "main;parse 100\nmain;parse;copy 100\nmain;gone 300\nmain;send 400\nmain;idle 100",
      "main;parse 200\nmain;parse;copy 600\nmain;fresh 400\nmain;send 580\nmain;idle 220",
    ][side],
  chain: (side) =>
    ["main;one;two;six 300\nmain;rest 700", "main;one;two;six 500\nmain;rest 500"][side],
  odd: (side) => ["main;plain 100", ODD.map((name) => `main;${name} 100`).join("\n")][side],
  few: (side) => ["main;gone 4\nmain;work 46", "main;fresh 4\nmain;work 46"][side],
  tiny: (side) => `main;rare ${1000 - side}\nmain;work 99000`,
  pieces: (side) =>
    [
      "main;parse;parse.cold 500\nmain;libz.so+0x10;libz.so+0x20 500",
      "main;parse.isra.0 800\nmain;libz.so+0x30 200",
    ][side],
  mixed: (side) => (side === 0 ? "gateway;main;parse 300\nparse 700" : board(side)),
  amounts: board,
  board,
  programs,
  drawn,
  tower,
};

/** Compares the inputs of the fixture at `path`, and gives what is printed. */
export function runDiff(path: string, ...flags: string[]): string {
  const { dir, name } = parse(path);
  const inputs = [0, 1].map((side) => {
    writeFileSync(join(dir, `${side}.txt`), SIDES[name](side));
    return `${side}.txt`;
  });
  const words = ["diff", ...inputs, ...(name === "amounts" ? ["--absolute"] : []), ...flags];
  const options = { cwd: dir, encoding: "utf8", stdio: "pipe" } as const;
  return execFileSync(join(__dirname, "../../bin/flamehost"), words, options);
}

export function writeDiff(path: string): void {
  runDiff(path, "--title", MARKUP, "-o", path);
}
