// `connect local --live` on a real workload, seen from Chromium and from plain sockets.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { type IncomingMessage, type OutgoingHttpHeaders, request } from "node:http";
import { connect, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import type { Browser, Page } from "playwright-core";
import { launchChromium, matchedBy, textOf } from "./harness";

const BUILD = join(__dirname, "../..");
const FLAMEHOST = join(BUILD, "bin/flamehost");
const PATIENCE_MS = 60_000;

async function eventually(what: string, holds: () => Promise<boolean> | boolean): Promise<void> {
  for (const end = Date.now() + PATIENCE_MS; !(await holds()); await pause(100)) {
    assert.ok(Date.now() < end, `gave up waiting until ${what}`);
  }
}

/** Records a program whose file is gone, so that its names can come only over the link. */
function startRecording(directory: string) {
  const program = join(directory, "gateway");
  copyFileSync(join(BUILD, "workloads/native/unstripped/gateway"), program);
  const workload = spawn(program, ["600"]);
  rmSync(program);

  const env = { ...process.env, XDG_CACHE_HOME: directory, XDG_CONFIG_HOME: directory };
  const words = ["connect", "local", "--live", "-p", String(workload.pid), "-o", "run.flame"];
  const host = spawn(FLAMEHOST, words, {
    cwd: directory,
    env,
    stdio: ["ignore", "ignore", "pipe"],
  });
  let said = "";
  host.stderr.on("data", (bytes) => (said += String(bytes)));
  const printedUrl = () => /^Live: (http:\/\/127\.0\.0\.1:\d+\/[0-9a-f]{32}\/)$/m.exec(said)?.[1];
  return {
    host,
    workload,
    exited: once(host, "exit"),
    flamehost: (...more: string[]) =>
      execFileSync(FLAMEHOST, more, { cwd: directory, env, encoding: "utf8", stdio: "pipe" }),
    async url(): Promise<URL> {
      await eventually("a URL is printed", () => !!printedUrl() || host.exitCode !== null);
      return new URL(printedUrl() ?? assert.fail(said));
    },
  };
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

test("connect --live", async (suite) => {
  const directory = mkdtempSync(join(tmpdir(), "flame-live-"));
  const recording = startRecording(directory);
  let browser: Browser | undefined;
  try {
    const url = await recording.url();
    browser = await launchChromium(directory);
    const page = await browser.newPage();
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    await page.goto(url.href);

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
        assert.equal(headers["x-recording"], undefined);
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

    await suite.test("Ctrl-C ends it with the files that flame would write", async () => {
      await awaitMoreSamples(page);
      recording.host.kill("SIGINT");
      assert.deepEqual(await recording.exited, [0, null]);
      await eventually("the page stops", async () => (await textOf(page, "#live")) !== "Live");
      assert.equal(await textOf(page, "#live"), "Recording ended");

      const report = recording.flamehost("report", "run.flame", "--json");
      assert.equal(await samplesShown(page), (JSON.parse(report) as { samples: number }).samples);
      assert.doesNotMatch(report, /"damaged"|"ends-early"/);
      recording.flamehost("flame", "run.flame", "-o", "again.html");
      const [live, again] = ["run.html", "again.html"].map((n) => readFileSync(join(directory, n)));
      assert.ok(live.equals(again));
      assert.deepEqual(faults, []);
    });
  } finally {
    recording.host.kill("SIGKILL");
    recording.workload.kill("SIGKILL");
    await browser?.close();
    rmSync(directory, { recursive: true });
  }
});
