#!/usr/bin/env python3
"""Runs clang-tidy on each file that has not already passed as it stands.

A pass is remembered outside the checkout, under a digest of the file, all that it includes, its
flags, the checks and clang-tidy's version. The checkout's path is no part of the digest.

Nine tenths of a file's time goes to the libraries' headers, so files with the same flags are
checked in batches, as one translation unit that includes them.
"""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFIG = ROOT / ".clang-tidy"
JOBS = len(os.sched_getaffinity(0))
BATCH_FILES = 48
UNITY_PART = re.compile(r'^#include "(.*)"', re.MULTILINE)
# GCC's precompiled headers, which Clang cannot read, and options that no check depends on.
IGNORED_OPTIONS = re.compile(
    r" (-include \S+/cmake_pch\.hxx|(-[OW]|--param=)\S*|-fno-(lto|inline|stack-protector)"
    r"|-D(BOOST_ALL_NO_LIB|FMT_SHARED|GTEST_HAS_PTHREAD=1))(?!\S)"
)
NAMESPACE_EDGE = re.compile(r"^(?:namespace ([\w:]+) \{|\}  // namespace [\w:]+)$", re.MULTILINE)
# What a formatted file declares outside any class or function, but for members' definitions.
DECLARED_NAME = re.compile(
    r"^(?:(?:class|struct|enum class|enum|using|namespace|#define) (\w+)\b(?!::)"
    r"|[a-zA-Z\[][^(={\n]*? (\w+)(?:\(| =|\{|\[|;))",
    re.MULTILINE,
)


@dataclass
class Unit:
    source: Path
    arguments: list[str]
    inputs: list[Path] = field(default_factory=list)  # empty if they could not be found

    @property
    def flags(self) -> tuple[str, ...]:
        output = self.arguments[self.arguments.index("-o") + 1] if "-o" in self.arguments else ""
        own = ("-o", output, str(self.source))
        return tuple(word for word in self.arguments if word not in own)

    @functools.cached_property
    def names(self) -> set[tuple[str | None, str]]:
        """What the file declares, as pairs of a namespace and a name."""
        text = self.source.read_text().replace("BENCHMARK_MAIN()", "int main()")
        parts = [None, *NAMESPACE_EDGE.split(text)]
        return {
            (namespace, kind or other)
            for namespace, part in zip(parts[::2], parts[1::2])
            for kind, other in DECLARED_NAME.findall(part or "")
            if (kind or other) not in ("namespace", "fs")
        }


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def load_units(build: Path, sources: list[Path]) -> list[Unit]:
    entries = json.loads((build / "compile_commands.json").read_text())
    commands: dict[Path, list[str]] = {}
    for entry in entries:
        file, words = entry["file"], shlex.split(IGNORED_OPTIONS.sub("", entry["command"]))
        parts = UNITY_PART.findall(Path(file).read_text()) if "/Unity/" in file else [file]
        for part in parts:
            commands[Path(part).resolve()] = [part if word == file else word for word in words]
    units = []
    for source in sources:
        # CMake does not list the programs that tests profile.
        includes = [f"-I{ROOT}", f"-isystem{build}/generated"]
        plain = ["/usr/bin/c++", "-std=c++20", *includes, "-c", str(source)]
        # Warnings are for the compiler that builds the file to give.
        units.append(Unit(source, commands.get(source, plain) + ["-w"]))
    return units


def write_database(units: list[Unit], build: Path, directory: Path) -> Path:
    entries = [
        {"directory": str(build), "file": str(unit.source), "arguments": unit.arguments}
        for unit in units
    ]
    database = directory / "compile_commands.json"
    database.write_text(json.dumps(entries))
    return database


def find_inputs(units: list[Unit], database: Path, clang_tidy: Path) -> None:
    scanner = clang_tidy.with_name("clang-scan-deps")
    # A unit that does not preprocess is left out of the answer; clang-tidy then says why.
    scan = subprocess.run(
        [scanner, f"-compilation-database={database}", "-format=experimental-full", f"-j={JOBS}"],
        capture_output=True,
        check=False,
    )
    scanned = json.loads(scan.stdout)["translation-units"]
    includes = {Path(entry["input-file"]): entry["file-deps"] for entry in scanned}
    for unit in units:
        if unit.source in includes:
            unit.inputs = [Path(path) for path in includes[unit.source]] + [CONFIG]


@functools.cache
def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def unit_digest(unit: Unit, build: Path, tool_digest: str) -> str:
    inputs = [f"{path} {file_digest(path)}" for path in unit.inputs]
    text = "\n".join([tool_digest, *unit.arguments, *inputs])
    portable = text.replace(str(build), "BUILD").replace(str(ROOT), "ROOT")
    return hashlib.sha256(portable.encode()).hexdigest()


def make_batches(units: list[Unit]) -> list[list[Unit]]:
    batches: list[list[Unit]] = []
    for unit in sorted(units, key=lambda unit: unit.source):
        for batch in batches:
            clashes = any(unit.names & other.names for other in batch)
            if len(batch) < BATCH_FILES and batch[0].flags == unit.flags and not clashes:
                batch.append(unit)
                break
        else:
            batches.append([unit])
    # Largest first, so that no processor waits for one slow batch at the end.
    return sorted(batches, key=len, reverse=True)


def passing_units(batch: list[Unit], clang_tidy: Path, build: Path) -> list[Unit]:
    """Prints the findings of the others."""
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as joined:
        joined.writelines(f'#include "{unit.source}"  // NOLINT\n' for unit in batch)
        joined.flush()
        command = [str(clang_tidy), "--quiet", f"--config-file={CONFIG}", joined.name, "--"]
        result = subprocess.run(
            [*command, *batch[0].flags[1:]], cwd=build, capture_output=True, text=True, check=False
        )
    if result.returncode == 0:
        return batch
    blamed = {Path(path) for path in re.findall(r"^(\S+):\d+:\d+: error:", result.stdout, re.M)}
    rest = [unit for unit in batch if unit.source not in blamed]
    if "[clang-diagnostic-error]" in result.stdout and len(batch) > 1:
        # Files that compile alone may still clash.
        cut = len(batch) // 2
        clashing = [[unit] for unit in batch if unit not in rest]
        parts = [rest, *clashing] if clashing else [batch[:cut], batch[cut:]]
        return [unit for part in parts if part for unit in passing_units(part, clang_tidy, build)]
    print(result.stdout or result.stderr, flush=True)
    # A finding in a header could be any file's.
    own_findings = blamed and blamed <= {unit.source for unit in batch}
    return rest if own_findings and "too many errors" not in result.stdout else []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the directory with compile_commands.json")
    parser.add_argument("sources", type=Path, nargs="+")
    options = parser.parse_args()
    build: Path = options.build.resolve()

    found = shutil.which("clang-tidy")
    if not found:
        sys.exit("clang-tidy is not on PATH; make lint installs it")
    clang_tidy = Path(found).resolve()
    passes = Path(output_of(ROOT / "scripts/build-cache").strip()) / "clang-tidy"
    passes.mkdir(parents=True, exist_ok=True)

    units = load_units(build, [source.resolve() for source in options.sources])
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(JOBS) as pool:
        database = write_database(units, build, Path(directory))
        find_inputs(units, database, clang_tidy)
        tool_digest = file_digest(clang_tidy)
        records = {unit.source: passes / unit_digest(unit, build, tool_digest) for unit in units}
        stale = [unit for unit in units if not records[unit.source].exists()]
        failures = len(stale)
        check = functools.partial(passing_units, clang_tidy=clang_tidy, build=build)
        for passed in pool.map(check, make_batches(stale)):
            failures -= len(passed)
            for unit in passed:
                if unit.inputs:
                    records[unit.source].touch()

    print(f"{len(stale)} checked, {len(units) - len(stale)} unchanged, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
