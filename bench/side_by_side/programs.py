"""Fetches the profiled programs and samply into the build cache."""

import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from processes import Command, Failure, output_of

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
CACHE = Path(output_of([ROOT / "scripts/build-cache"]).strip()) / "side-by-side"
CEPH_LIBRARY = "usr/lib/x86_64-linux-gnu/ceph/libceph-common.so.2"


@dataclass(frozen=True)
class Program:
    name: str
    version: str
    # Sizes are amounts of work, the same for every tool; a unit is roughly a second.
    command: Callable[[float], Command]
    debug_files: tuple[Path, ...] = ()


def debian(*packages: str) -> Path:
    fetch: Command = [ROOT / "scripts/debian-archive", "binary", "bookworm", "amd64", *packages]
    return Path(subprocess.run(fetch, stdout=subprocess.PIPE, text=True, check=True).stdout.strip())


@cache
def busybox() -> Path:
    """Static, because perf remembers a C library mapped before an exec, and then cuts stacks."""
    return debian("busybox-static") / "bin/busybox"


@cache
def conda_program(name: str) -> Path:
    prefix = CACHE / f"conda-{name}"
    if not (prefix / "bin" / name).exists():
        if not shutil.which("micromamba"):
            raise Failure(f"{name} comes from conda-forge, which needs micromamba on the PATH")
        print(f"Fetching {name} from conda-forge", file=sys.stderr)
        output_of(["micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", name])
    return prefix / "bin" / name


def made(name: str, make: Callable[[Path], object]) -> Path:
    """A cached file. It appears by a rename, so an interrupted run leaves no half of it."""
    path = CACHE / name
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = CACHE / f"{name}.partial"
        make(partial)
        partial.rename(path)
    return path


def unstripped(binary: Path, debug_package: Path) -> Path:
    """With its DWARF put back, every tool finds it, and nothing is installed in /usr/lib/debug."""

    def merge(output: Path) -> None:
        (build_id,) = re.findall(r"Build ID: (\w+)", output_of(["eu-readelf", "-n", binary]))
        debug = debug_package / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
        output_of(["eu-unstrip", binary, debug, "-o", output])
        output.chmod(0o755)

    return made(binary.name, merge)


def count(size: float, per_unit: int) -> int:
    return max(1, round(size * per_unit))


def python() -> Program:
    tree = debian(
        "python3.11-minimal", "libpython3.11-minimal", "libpython3.11-stdlib", "python3.11-dbg"
    )
    binary = unstripped(tree / "usr/bin/python3.11", tree)
    environment: Command = [busybox(), "env", f"PYTHONHOME={tree}/usr"]
    start: Command = [*environment, binary, "-S", HERE / "python_workload.py"]
    version = output_of([binary, "--version"]).strip()
    return Program("python", version, lambda size: [*start, str(count(size, 2))], (binary,))


def ceph() -> Program:
    tree = debian("ceph-base", "librados2")
    library = unstripped(tree / CEPH_LIBRARY, debian("librados2-dbg"))
    binary = unstripped(tree / "usr/bin/osdmaptool", debian("ceph-base-dbg"))
    environment: Command = [busybox(), "env", f"LD_LIBRARY_PATH={CACHE}"]
    # With no configuration it knows of no cluster, and works on the file alone.
    tool: Command = [*environment, binary, "--no-config-file"]

    def make_cluster(output: Path) -> None:
        layout = CACHE / "layout"
        hosts = "--build --num_osds 400 host straw2 8 root straw2 0".split()
        output_of([*environment, tree / "usr/bin/crushtool", "-o", layout, *hosts])
        pool = "--createsimple 400 --with-default-pool --pg-bits 6 --pgp-bits 6 --clobber".split()
        output_of([*tool, *pool, output])
        output_of([*tool, output, "--import-crush", layout])

    balance = "--mark-up-in --upmap /dev/null --upmap-deviation 1 --upmap-max".split()
    start: Command = [*tool, made("cluster", make_cluster), *balance]
    version = " ".join(output_of([*tool, "--version"]).split()[:3])
    return Program("ceph", version, lambda size: [*start, str(count(size, 22))], (library, binary))


def threads() -> Program:
    binary = conda_program("zstd")
    library = debian("ceph-base", "librados2") / CEPH_LIBRARY
    # Enough pieces of 512 KiB for every thread.
    data = made("data", lambda output: output.write_bytes(library.read_bytes() * 4))
    start: Command = [binary, "-q", "-T64", "-B512K", "-6", "-c"]
    version = "zstd " + output_of([binary, "-qV"]).strip()
    return Program("threads", version, lambda size: [*start, *[data] * count(size, 1)])


PROGRAMS = {"python": python, "ceph": ceph, "threads": threads}
