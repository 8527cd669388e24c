#!/usr/bin/env python3
"""Runs clang-tidy on each file that has not already passed as it stands.

A pass is remembered outside the checkout, under a digest of the file, all that it includes, its
flags, the checks and clang-tidy's version. The checkout's path is no part of the digest.
"""

import argparse
import functools
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
JOBS = len(os.sched_getaffinity(0))


@dataclass
class Unit:
    source: Path
    arguments: list[str]
    inputs: list[Path] = field(default_factory=list)  # empty if they could not be found


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def load_units(build: Path, sources: list[Path]) -> list[Unit]:
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): shlex.split(entry["command"]) for entry in entries}
    units = []
    for source in sources:
        # The programs that tests profile are built by custom commands, which CMake does not list.
        plain = ["/usr/bin/c++", "-std=c++20", f"-I{ROOT}", "-c", str(source)]
        # Warnings are for the compiler that builds the file to give.
        units.append(Unit(source, commands.get(source, plain) + ["-w"]))
    return units


def write_database(units: list[Unit], build: Path, folder: Path) -> Path:
    entries = [
        {"directory": str(build), "file": str(unit.source), "arguments": unit.arguments}
        for unit in units
    ]
    database = folder / "compile_commands.json"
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
            folders = [folder for folder in unit.source.parents if folder.is_relative_to(ROOT)]
            configs = [config for folder in folders for config in folder.glob(".clang-tidy")]
            unit.inputs = [Path(path) for path in includes[unit.source]] + configs


@functools.cache
def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def unit_digest(unit: Unit, build: Path, tool_digest: str) -> str:
    inputs = [f"{path} {file_digest(path)}" for path in unit.inputs]
    text = "\n".join([tool_digest, *unit.arguments, *inputs])
    portable = text.replace(str(build), "BUILD").replace(str(ROOT), "ROOT")
    return hashlib.sha256(portable.encode()).hexdigest()


def check(unit: Unit, clang_tidy: Path, database: Path, record: Path) -> bool:
    result = subprocess.run(
        [clang_tidy, "--quiet", "-p", database.parent, unit.source],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if result.returncode != 0:
        print(result.stdout, flush=True)
    elif unit.inputs:
        record.touch()
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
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
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(JOBS) as pool:
        database = write_database(units, build, Path(folder))
        find_inputs(units, database, clang_tidy)
        # Largest first, so that no processor waits for one slow file at the end.
        units.sort(key=lambda unit: len(unit.inputs), reverse=True)
        runs = []
        for unit in units:
            record = passes / unit_digest(unit, build, file_digest(clang_tidy))
            if not record.exists():
                runs.append(pool.submit(check, unit, clang_tidy, database, record))
        failures = sum(not run.result() for run in runs)

    print(f"{len(runs)} checked, {len(units) - len(runs)} unchanged, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
