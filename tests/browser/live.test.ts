// `connect local --live` on a real workload, seen from Chromium and from plain sockets.

import assert from "node:assert/strict";
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import {
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { type IncomingMessage, type OutgoingHttpHeaders, request } from "node:http";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test, type TestContext } from "node:test";
import { pathToFileURL } from "node:url";
import type { Browser, Page } from "playwright-core";
import {
  awaitDrawing,
  eventually,
  launchChromium,
  matchedBy,
  PATIENCE_MS,
  textOf,
} from "./harness";

const BUILD = join(__dirname, "../..");
const FLAMEHOST = join(BUILD, "bin/flamehost");
const URL_LINE = /^Live: (http:\/\/127\.0\.0\.1:\d+\/[0-9a-f]{32}\/)$/m;

/** A directory, a browser, and the processes of one test, which end with it. */
class Bench {
  readonly directory = realpathSync(mkdtempSync(join(tmpdir(), "flame-live-")));
  readonly faults: string[] = [];
  private readonly children: ChildProcess[] = [];
  private browser?: Browser;
  private readonly options = {
    cwd: this.directory,
    env: {
      ...process.env,
      XDG_CACHE_HOME: this.directory,
      XDG_CONFIG_HOME: this.directory,
      FLAME_TOKEN: "a token for the live page",
    },
  };

  start(program: string, ...words: string[]) {
    const child = spawn(program, words, this.options);
    this.children.push(child);
    let said = "";
    for (const out of [child.stdout, child.stderr]) {
      out.on("data", (bytes) => (said += String(bytes)));
    }
    /** Waits for it to print this, and gives the first group. */
    const printed = async (pattern: RegExp) => {
      await eventually(`it says ${pattern}`, () => pattern.test(said) || child.exitCode !== null);
      return pattern.exec(said)?.[1] ?? assert.fail(said);
    };
    return Object.assign(child, { printed, exited: once(child, "exit") });
  }

  /** Its file is gone, so that its names can come only over the link. */
  startWorkload(): string {
    const program = join(this.directory, "gateway");
    copyFileSync(join(BUILD, "workloads/native/unstripped/gateway"), program);
    const { pid } = this.start(program, "600");
    rmSync(program);
    return String(pid);
  }

  async connect(board: string, ...words: string[]) {
    const host = this.start(FLAMEHOST, "connect", board, "--live", ...words);
    const url = new URL(await host.printed(URL_LINE));
    return { host, url, page: await this.open(url) };
  }

  async open(url: URL, prepare?: () => void): Promise<Page> {
    this.browser ??= await launchChromium(this.directory);
    const page = await this.browser.newPage();
    page.setDefaultTimeout(PATIENCE_MS);
    page.on("pageerror", (error) => this.faults.push(error.message));
    if (prepare) await page.addInitScript(prepare);
    await page.goto(url.href);
    return page;
  }

  flamehost(...words: string[]): string {
    return execFileSync(FLAMEHOST, words, { ...this.options, encoding: "utf8", stdio: "pipe" });
  }

  samplesIn(recording: string): number {
    const report = this.flamehost("report", recording, "--json");
    return (JSON.parse(report) as { samples: number }).samples;
  }

  async close(): Promise<void> {
    for (const child of this.children) child.kill("SIGKILL");
    await this.browser?.close();
    rmSync(this.directory, { recursive: true, maxRetries: 3 });
  }
}

function benchTest(name: string, body: (bench: Bench, suite: TestContext) => Promise<void>): void {
  test(name, async (suite) => {
    const bench = new Bench();
    try {
      await body(bench, suite);
      assert.deepEqual(bench.faults, []);
    } finally {
      await bench.close();
    }
  });
}

/** A link to a port on loopback, which hangs up on every connection while it is down. */
async function startRelay(far: { port: number }) {
  const sockets: Socket[] = [];
  let isDown = false;
  const server = createServer((near) => {
    if (isDown) return void near.destroy();
    const onward = connect(far.port, "127.0.0.1");
    for (const [from, to] of [
      [near, onward],
      [onward, near],
    ]) {
      from.on("data", (bytes) => to.write(bytes)).on("error", () => {});
      from.on("close", () => to.end());
      sockets.push(from.unref());
    }
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return {
    board: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    setDown(down: boolean): void {
      isDown = down;
      for (const socket of sockets.splice(0)) socket.destroy();
    },
  };
}

/** Waits for the badge to say this, and gives the words that go with it. */
async function awaitState(page: Page, badge: string): Promise<string> {
  await eventually(`it says ${badge}`, async () => (await textOf(page, "#live")) === badge);
  return textOf(page, "#live-text");
}

async function ask(url: URL, path: string, headers: OutgoingHttpHeaders = {}, method = "GET") {
  const sent = request(new URL(path, url), { headers, method, agent: false }).end();
  const [response] = (await once(sent, "response")) as IncomingMessage[];
  return response.resume();
}

async function stall(url: URL): Promise<Socket> {
  const socket = connect(Number(url.port), url.hostname).on("error", () => {});
  await once(socket, "connect");
  socket.write(`GET ${url.pathname} HTTP/1.1\r\n`);
  return socket.resume();
}

async function samplesShown(page: Page): Promise<number> {
  const count = /([\d,]+) samples?/.exec(await textOf(page, "#summary"))?.[1] ?? "0";
  return Number(count.replace(/,/g, ""));
}

async function awaitMoreSamples(page: Page): Promise<void> {
  const before = await samplesShown(page);
  await eventually("the samples grow", async () => (await samplesShown(page)) > before);
}

async function checkRefusals(url: URL): Promise<void> {
  const status = async (path: string, headers?: OutgoingHttpHeaders, method?: string) =>
    (await ask(url, path, headers, method)).statusCode;
  assert.equal(await status("data", { Origin: url.origin }), 200);
  for (const path of ["/", "/data", `/${"0".repeat(32)}/data`, "run.flame", "data/"]) {
    assert.equal(await status(path), 404, path);
  }
  assert.equal(await status("data", { Host: `other.invalid:${url.port}` }), 403);
  assert.equal(await status("data", { Origin: "http://127.0.0.1:1" }), 403);
  assert.equal(await status("data", { Origin: "null" }), 403);
  assert.equal(await status("data", { "Sec-Fetch-Site": "cross-site" }), 403);
  assert.equal(await status("data", {}, "POST"), 405);
  // The close may reset the connection before the answer is read.
  assert.equal(await status("data", { Cookie: "x".repeat(40_000) }).catch(() => 400), 400);
}

benchTest("connect --live", async (bench, suite) => {
  const { directory } = bench;
  const target = ["-p", bench.startWorkload()];
  const { host, url, page } = await bench.connect("local", ...target, "-o", "run.flame");
  // A background tab at its worst: no timer ever fires.
  const background = await bench.open(url, () => Object.assign(window, { setTimeout: () => 0 }));

  await suite.test("the samples grow, and a search is kept", async () => {
    await awaitMoreSamples(page);
    await matchedBy(page, "^run_event_loop$");
    const isNamed = async () => /% matched/.test(await textOf(page, "#matched"));
    await eventually("the fetched binary names a function", isNamed);
    await awaitMoreSamples(page);
    assert.equal(await page.inputValue("#search"), "^run_event_loop$");
    assert.ok(await isNamed());
    assert.doesNotMatch(await textOf(page, "header"), /breaks off/);
  });

  await suite.test("unchanged data is not sent again, and none is cached", async () => {
    await eventually("a tag is still current", async () => {
      const { headers } = await ask(url, "data");
      assert.equal(headers["cache-control"], "no-store");
      return (await ask(url, "data", { "If-None-Match": headers.etag })).statusCode === 304;
    });
  });

  await suite.test("other paths, hosts, origins and methods are refused", () =>
    checkRefusals(url),
  );

  await suite.test("stalled clients hold up nothing, and are dropped", async () => {
    const sockets = await Promise.all(Array.from({ length: 50 }, () => stall(url)));
    await awaitMoreSamples(page);
    await eventually("they are closed", () => sockets.every((socket) => socket.destroyed));
  });

  await suite.test("a suspended flamehost is not live, until it goes on", async () => {
    host.kill("SIGSTOP");
    assert.match(await awaitState(page, "No answer"), /^flamehost has not answered since \d/);
    host.kill("SIGCONT");
    await awaitState(page, "Live");
  });

  await suite.test("requests for the end leave a browser connections for the data", async () => {
    const wait = () => connect(Number(url.port), url.hostname).on("error", () => {});
    const sockets = Array.from({ length: 6 }, wait);
    const refusals: string[] = [];
    for (const socket of sockets) {
      socket.write(`GET ${url.pathname}end HTTP/1.1\r\nHost: ${url.host}\r\n\r\n`);
      socket.once("data", (bytes) => refusals.push(String(bytes).split(" ")[1]));
    }
    await eventually("all but two are refused", () => refusals.length === 4);
    await awaitMoreSamples(page);
    assert.deepEqual(refusals, ["503", "503", "503", "503"]);
    for (const socket of sockets) socket.destroy();
  });

  await suite.test("Ctrl-C ends it with the files that flame would write", async () => {
    await awaitMoreSamples(page);
    host.kill("SIGINT");
    assert.deepEqual(await host.exited, [0, null]);
    for (const tab of [page, background]) {
      assert.equal(await awaitState(tab, "Stopped"), "You stopped the recording.");
      assert.equal(await samplesShown(tab), bench.samplesIn("run.flame"));
      assert.equal(await tab.innerText("#saved-page"), `Saved page: ${directory}/run.html`);
      assert.equal(await tab.innerText("#saved-recording"), `Recording: ${directory}/run.flame`);
    }
    assert.doesNotMatch(bench.flamehost("report", "run.flame", "--json"), /"damaged"|"ends-early"/);
    bench.flamehost("flame", "run.flame", "-o", "again.html");
    const [live, again] = ["run.html", "again.html"].map((n) => readFileSync(join(directory, n)));
    assert.ok(live.equals(again));
  });
});

benchTest("the live page tells how a recording ended", async (bench, suite) => {
  const recordUntilTold = async (name: string) => {
    const command = ["sh", "-c", 'until [ -e "$0" ]; do sleep 0.1; done; exit 3'];
    const flag = join(bench.directory, `${name}.flag`);
    const run = await bench.connect("local", "-o", `${name}.flame`, "--", ...command, flag);
    await run.host.printed(/^(Recording) /m);
    await awaitState(run.page, "Live");
    return { ...run, tell: () => writeFileSync(flag, "") };
  };

  await suite.test("finished", async () => {
    const { page, tell } = await recordUntilTold("finished");
    tell();
    const words = await awaitState(page, "Finished");
    assert.equal(words, "The recording finished: the command exited with status 3.");
  });

  await suite.test("failed, with names that stay text", async () => {
    const name = "<img src=x onerror=window.ran=1>";
    const { page, tell } = await recordUntilTold(name);
    mkdirSync(join(bench.directory, `${name}.html`));
    tell();
    assert.match(await awaitState(page, "Failed"), /^The recording failed: .*<img src=x.*\.html/);
    assert.equal(await textOf(page, "#saved-recording code"), `${bench.directory}/${name}.flame`);
    assert.equal(await page.isVisible("#saved-page"), false);
    assert.equal(await page.locator("img").count(), 0);
  });

  await suite.test("flamehost was killed", async () => {
    const { host, page, tell } = await recordUntilTold("killed");
    host.kill("SIGKILL");
    tell();
    assert.match(await awaitState(page, "Disconnected"), /may lack the end/);
    assert.match(await page.innerText("#saved-recording"), /killed\.flame$/);
  });
});

benchTest("the live page gains waits and spans, and keeps what is selected", async (bench) => {
  const frames = join(BUILD, "workloads/native/unstripped/frames");
  const flag = join(bench.directory, "start.flag");
  const script = 'until [ -e "$0" ]; do sleep 0.1; done; exec "$1" 600';
  const command = ["sh", "-c", script, flag, frames];
  const { host, page } = await bench.connect("local", "--off-cpu", "--", ...command);
  await page.waitForSelector("#show-waits");
  assert.equal(await page.isVisible("#histogram"), false);
  writeFileSync(flag, "");
  await page.waitForSelector("#histogram");

  await page.focus("#tracks");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("z");
  const selection = async () => [
    /^From \S+ s/.exec(await textOf(page, "#wait-body"))?.[0] ?? assert.fail("none is selected"),
    await page.getAttribute("#track-axis", "aria-label"),
  ];
  const [selected, count] = [await selection(), await textOf(page, "#span-count")];
  await eventually("more spans come", async () => (await textOf(page, "#span-count")) !== count);
  assert.deepEqual(await selection(), selected);
  host.kill("SIGINT");
  await host.exited;
});

benchTest("the live page finds a leak and its line, as the saved page does", async (bench) => {
  const server = join(BUILD, "workloads/native/unstripped/session-server");
  const flags = ["--alloc", "--source", "-o", "heap.flame"];
  const { host, page } = await bench.connect("local", ...flags, "--", server, "600");
  const leak = page.locator("#sites button.grows", { hasText: "open_session" });
  await leak.dispatchEvent("click");
  await leak.focus();
  const peak = () => page.getAttribute("#memory-chart", "aria-label");
  const before = await peak();
  await eventually("the heap grows", async () => (await peak()) !== before);
  assert.equal(await textOf(page, "#pivot"), "open_session");
  assert.match(await textOf(page, "#sites :focus"), /^open_session/);
  assert.match(await textOf(page, "#source .hottest"), /touched\(malloc\(/);
  host.kill("SIGINT");
  await host.exited;

  await page.goto(pathToFileURL(join(bench.directory, "heap.html")).href);
  await awaitDrawing(page);
  for (const view of ["leaks", "heap", "alloc"]) {
    await page.selectOption("#measure", { label: view });
    await page.keyboard.press("Escape");
    await page.locator("#table-rows > div").first().click();
    assert.match(await textOf(page, "#source .file"), /session_server\.c$/, view);
    assert.match(await textOf(page, "#source .hottest"), /touched\(malloc\(/, view);
  }
  await matchedBy(page, "^malloc$");
  await page.keyboard.press("Enter");
  assert.equal(await textOf(page, "#pivot"), "malloc");
  assert.match(await textOf(page, "#source-message"), /allocates for its callers/);
  assert.match(await textOf(page, "#source .hottest"), /touched\(malloc\(/);
});

benchTest("the live page of an idle program keeps time, and ends empty", async (bench) => {
  const { pid } = bench.start("sleep", "600");
  const isAsleep = () => readFileSync(`/proc/${pid}/stat`, "utf8").includes("(sleep) S");
  await eventually("it sleeps", isAsleep);
  const { host, page } = await bench.connect("local", "-p", String(pid), "-o", "idle.flame");
  await host.printed(/^(Recording) /m);
  const seconds = async () => Number(/· ([\d.]+) s ·/.exec(await textOf(page, "#summary"))?.[1]);
  const shownAtSize = new Map<number, Set<number>>();
  await eventually("the time goes on while nothing is written", async () => {
    const shown = await seconds();
    const { size } = statSync(join(bench.directory, "idle.flame"));
    const times = shownAtSize.get(size) ?? new Set<number>();
    shownAtSize.set(size, shown > 0 ? times.add(shown) : times);
    return times.size === 3;
  });
  assert.equal(await page.isVisible("#timeline"), true);
  assert.equal(await textOf(page, "#message"), "No samples yet.");
  host.kill("SIGINT");
  await awaitState(page, "Stopped");
  assert.equal(await textOf(page, "#message"), "No samples were recorded.");
});

benchTest("the live page follows the link", async (bench) => {
  const board = { port: 0 };
  const startAgent = async () => {
    const agent = bench.start(join(BUILD, "bin/flameagent"), "--listen", "127.0.0.1:0");
    board.port = Number(await agent.printed(/127\.0\.0\.1:(\d+)\s/));
    return agent;
  };
  const agent = await startAgent();
  const relay = await startRelay(board);
  const pid = bench.startWorkload();
  const flags = ["-p", pid, "-F", "9999", "--reconnect-memory", "1K"];
  const { host, page } = await bench.connect(relay.board, ...flags);
  await awaitMoreSamples(page);

  relay.setDown(true);
  const down = await awaitState(page, "Link down");
  assert.match(down, /^The link to 127.* has been down since \d.* the board keeps recording/);
  await page.reload();
  assert.equal(await awaitState(page, "Link down"), down);

  // By its CPU time, since a busy machine takes longer to fill the agent's memory.
  const ticks = () => Number(readFileSync(`/proc/${pid}/stat`, "utf8").split(" ")[13]);
  const enough = ticks() + 200;
  await eventually("the program has run for two more seconds", () => ticks() >= enough);
  relay.setDown(false);
  assert.match(await awaitState(page, "Live"), /^The link came back at \d/);
  const showsGap = async () => /samples missing \([\d,]+\)/.test(await textOf(page, "#legend"));
  await eventually("what the board had no room for is a gap", showsGap);

  agent.kill("SIGKILL");
  await startAgent();
  assert.match(await awaitState(page, "Link lost"), /^The recording ended early/);
  assert.match(await page.innerText("#saved-page"), /\.html$/);
  assert.deepEqual(await host.exited, [1, null]);
});
