"""Keeps built programs and their traces, which do not depend on the unwinder."""

import fcntl
import functools
import hashlib
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path

from targets import ROOT, output_of


@functools.cache
def cache_root() -> Path:
    root = Path(output_of([ROOT / "scripts/build-cache"]).strip()) / "unwind-truth"
    root.mkdir(parents=True, exist_ok=True)
    return root


def contents(files: Iterable[Path]) -> list[bytes]:
    return [file.read_bytes() for file in sorted(files)]


def cached(key: object, fill: Callable[[Path], object]) -> Path:
    """The directory that `fill` has filled for this key. It is filled in place, since programs and
    traces name their files by absolute paths."""
    directory = cache_root() / hashlib.sha256(repr(key).encode()).hexdigest()[:16]
    with directory.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / "done").exists():
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            fill(directory)
            (directory / "done").touch()
    return directory
