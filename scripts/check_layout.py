#!/usr/bin/env python3
"""Checks that each directory of the source is one target and one namespace, and that they layer."""

import graphlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MAY_INCLUDE = {
    "common": ("proto", "common"),
    "agent": ("proto", "common", "agent"),
    "host": ("proto", "common", "host"),
}
MAX_FILES = 45
# C++ or the project has taken the first three names. The views of scores see their model's.
NAMESPACE_OF = {
    "import": "importer",
    "export": "exporter",
    "flame": "flame_file",
    "host/scores/model": "",
}


@dataclass
class Target:
    directory: Path  # relative to ROOT
    declared: set[str]
    sources: list[Path]

    @property
    def name(self) -> str:
        return "::".join(self.directory.parts)

    @property
    def namespace(self) -> str:
        path, own = self.directory.as_posix(), self.directory.name
        outer = [part for part in self.directory.parts[:-1] if part in ("agent", "host", "scores")]
        parts = ["flame", *outer, NAMESPACE_OF.get(path, NAMESPACE_OF.get(own, own))]
        return "::".join(filter(None, parts))


def owner_of(file: Path) -> Path:
    """The nearest directory that has a CMakeLists.txt."""
    return next(parent for parent in file.parents if (ROOT / parent / "CMakeLists.txt").exists())


def find_targets() -> list[Target]:
    targets: dict[Path, Target] = {}
    for root in MAY_INCLUDE:
        for found in sorted((ROOT / root).rglob("*")):
            if found.suffix not in (".h", ".cc"):
                continue
            source = found.relative_to(ROOT)
            directory = owner_of(source)
            if directory not in targets:
                text = (ROOT / directory / "CMakeLists.txt").read_text()
                uses = " ".join(re.findall(r"\bUSES\b([^)]*)", text))
                own = re.findall(r"(?<!\S)(?:proto\b|(?:common|agent|host)::\S+)", uses)
                targets[directory] = Target(directory, set(own), [])
            targets[directory].sources.append(source)
    return list(targets.values())


def included_by(target: Target) -> set[str]:
    headers = {
        Path(header)
        for source in target.sources
        for header in re.findall(r'^#include "(.*)"', (ROOT / source).read_text(), re.MULTILINE)
    }
    return {"::".join(owner_of(header).parts) for header in headers} - {target.name}


def faults_of(target: Target) -> Iterator[str]:
    included = included_by(target)
    for name in sorted(included - target.declared):
        yield f"{target.directory}/CMakeLists.txt: add {name} to USES"
    for name in sorted(target.declared - included):
        yield f"{target.directory}/CMakeLists.txt: remove {name} from USES; nothing includes it"
    for name in sorted(included):
        if name.split("::")[0] not in MAY_INCLUDE[target.directory.parts[0]]:
            yield f"{target.directory} may not include {name}; move what they share to common/"
    opening = re.compile(rf"^namespace {target.namespace}(::\w+)* {{$", re.MULTILINE)
    for source in target.sources:
        if source.name != "main.cc" and not opening.search((ROOT / source).read_text()):
            yield f"{source} belongs in namespace {target.namespace}"
    for directory in sorted({source.parent for source in target.sources}):
        count = sum(entry.is_file() for entry in (ROOT / directory).iterdir())
        if count > MAX_FILES:
            yield f"{directory} has {count} files, more than {MAX_FILES}; split it"


def unlisted_tests() -> Iterator[str]:
    """Tests are listed by hand, since some need a program of their own."""
    for found in sorted((ROOT / "tests").rglob("*_test.cc")):
        source = found.relative_to(ROOT)
        listing = owner_of(source) / "CMakeLists.txt"
        if source.name not in re.split(r"[\s()]", (ROOT / listing).read_text()):
            yield f"{source} never runs; add it to {listing}"


def main() -> int:
    targets = find_targets()
    faults = [fault for target in targets for fault in faults_of(target)]
    faults += unlisted_tests()
    try:
        graphlib.TopologicalSorter({each.name: included_by(each) for each in targets}).prepare()
    except graphlib.CycleError as cycle:
        faults.append("These directories include each other: " + " <- ".join(cycle.args[1]))
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
