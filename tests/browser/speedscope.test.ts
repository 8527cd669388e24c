import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import Ajv, { type Schema } from "ajv";
import { launchChromium, MARKUP } from "./harness";

interface SpeedscopeFile {
  name: string;
  shared: { frames: { name: string; file?: string; line?: number }[] };
  profiles: { name: string; unit: string; samples: number[][]; weights: number[] }[];
}

const release = join(dirname(require.resolve("speedscope/package.json")), "dist/release");
const readJson = (path: string): unknown => JSON.parse(readFileSync(path, "utf8"));
const schema = readJson(join(release, "file-format-schema.json")) as Schema;
const isValid = new Ajv().compile<SpeedscopeFile>(schema);

const directory = mkdtempSync(join(tmpdir(), "flame-speedscope-"));
after(() => rmSync(directory, { recursive: true }));

function write(fixture: string): string {
  execFileSync(join(__dirname, "write_fixture_pages"), [directory, `${fixture}.json`]);
  return join(directory, `${fixture}.json`);
}

function validated(fixture: string): SpeedscopeFile {
  const file: unknown = readJson(write(fixture));
  assert.ok(isValid(file), JSON.stringify(isValid.errors));
  return file;
}

test("each thread is a profile, heaviest first, with its samples in order", () => {
  const { profiles, shared } = validated("phases");
  assert.deepEqual(
    profiles.map(({ name, unit, weights }) => [name, unit, weights.reduce((a, b) => a + b)]),
    [
      ["server 10/10: cpu-clock", "none", 1000],
      ["server 10/11: cpu-clock", "none", 600],
      ["logger 20/20: cpu-clock", "none", 400],
    ],
  );
  const framesOf = (sample: number) => profiles[0].samples[sample].map((id) => shared.frames[id]);
  const at = (name: string) => ({ name, file: "src/app.c", line: 7 });
  assert.deepEqual(framesOf(499), [at("main"), at("load")]);
  assert.deepEqual(framesOf(500), [at("main"), at("serve")]);
  assert.equal(shared.frames.length, 6, "a function is one frame, whatever its addresses");
});

test("time keeps its unit, and names stay text", () => {
  const [longest] = validated("wall").profiles;
  assert.deepEqual([longest.unit, longest.weights], ["microseconds", [7_000_000]]);
  assert.equal(validated("odd").name, MARKUP);
});

test("speedscope itself opens the file", async () => {
  const browser = await launchChromium(directory);
  try {
    const page = await browser.newPage({ offline: true });
    page.setDefaultTimeout(120_000);
    await page.goto(pathToFileURL(join(release, "index.html")).href);
    await page.setInputFiles("input[type=file]", write("phases"));
    await page.getByText("server 10/10: cpu-clock (1/3)").waitFor();
  } finally {
    await browser.close();
  }
});
