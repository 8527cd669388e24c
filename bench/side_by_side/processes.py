"""Starts, times and inspects processes."""

import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

LOOPBACK = "127.0.0.1"
MIB = 1 << 20
CORES = sorted(os.sched_getaffinity(0))
ONE_CORE = ("taskset", "-c", str(CORES[-1]))
Command = Sequence[str | Path]


class Failure(Exception):
    """A tool failed, or its output is not a real profile: the figure must not be used."""


class Child:
    """A process in a group of its own, which ends with the `with` block."""

    def __init__(self, command: Command, output: IO[bytes] | int = subprocess.DEVNULL) -> None:
        is_pinned = command[0] == ONE_CORE[0]
        self.name = Path(command[len(ONE_CORE) if is_pinned else 0]).name
        self.errors = tempfile.TemporaryFile()
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=self.errors,
            start_new_session=True,
        )
        self.pid = self.process.pid

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
        with self.process, self.errors:
            self.process.wait()

    def ended(self) -> bool:
        """Leaves it unreaped, so that its CPU time can still be read."""
        return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG) is not None

    def failure(self) -> Failure:
        self.errors.seek(0)
        said = " ".join(self.errors.read().decode(errors="replace").split())
        return Failure(f"{self.name} ended with status {self.process.wait()}: {said[:300]}")

    def check(self) -> None:
        if self.process.wait() != 0:
            raise self.failure()

    def cpu_s(self) -> float:
        """Of all its threads and none of its children: the id is clock_getcpuclockid's."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def switches(self) -> int:
        threads = Path(f"/proc/{self.pid}/task").glob("*/status")
        return sum(field_of(status.read_text(), "voluntary_ctxt_switches") for status in threads)

    def memory(self) -> "Memory":
        """Kernels differ on whether RSS holds perf rings, so they are taken out and added whole."""
        ring = resident_ring = 0
        with suppress(ProcessLookupError):
            smaps = Path(f"/proc/{self.pid}/smaps").read_text()
            for mapping in smaps.split("[perf_event]")[1:]:
                ring += field_of(mapping, "Size")
                resident_ring += field_of(mapping, "Rss")
        status = Path(f"/proc/{self.pid}/status").read_text()
        now, peak = (field_of(status, key) - resident_ring + ring for key in ("VmRSS", "VmHWM"))
        return Memory(now * 1024, peak * 1024, ring * 1024)


@dataclass(frozen=True)
class Memory:
    now_bytes: int
    peak_bytes: int
    ring_bytes: int


@dataclass(frozen=True)
class Timing:
    wall_s: float
    peak_bytes: int
    finished: bool


def field_of(text: str, key: str) -> int:
    """A number from a file of /proc; a process that has ended has no memory fields."""
    _, found, rest = text.partition(f"\n{key}:")
    return int(rest.split(maxsplit=1)[0]) if found else 0


def timed(command: Command, output: Path | None = None, limit_s: float | None = None) -> Timing:
    # Through GNU time, because a child of this script would inherit its peak RSS.
    with tempfile.NamedTemporaryFile("r") as peak, open(output or os.devnull, "wb") as sink:
        start = time.perf_counter()
        with Child(["time", "--format=%M", f"--output={peak.name}", *command], sink) as child:
            child.name = Path(command[0]).name
            if limit_s is not None and not within(limit_s, child.ended):
                return Timing(limit_s, 0, False)
            child.check()
            return Timing(time.perf_counter() - start, int(peak.read()) * 1024, True)


def output_of(command: Command) -> str:
    with Child(command, subprocess.PIPE) as child:
        text = child.process.communicate()[0].decode(errors="replace")
        child.check()
        return text


def within(seconds: float, condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def empty_caches() -> Iterator[None]:
    """All three tools keep their caches under these two directories."""
    before = {name: os.environ.get(name) for name in ("HOME", "XDG_CACHE_HOME")}
    with tempfile.TemporaryDirectory() as directory:
        os.environ.update(dict.fromkeys(before, directory))
        try:
            yield
        finally:
            for name, value in before.items():
                del os.environ[name]
                if value is not None:
                    os.environ[name] = value
