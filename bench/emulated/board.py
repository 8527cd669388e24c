"""An emulated board from tests/boards/boot."""

import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LOOPBACK = "127.0.0.1"
TIMEOUT_S = 300
SERVER_PORT = 7000


@dataclass(frozen=True)
class Board:
    port: int
    server_port: int  # Leads to the board's SERVER_PORT.

    def run(self, command: str) -> str:
        """Returns both outputs of one line of shell. The other end is guest/run-command."""
        with socket.create_connection((LOOPBACK, self.port), TIMEOUT_S) as link:
            link.sendall(command.encode() + b"\n")
            answer = link.makefile("rb")
            status, out_bytes, err_bytes = map(int, answer.readline().split())
            output = answer.read(out_bytes + err_bytes).decode(errors="replace")
        if status != 0:
            sys.exit(f"status {status} from: {command}\n{output}")
        return output

    def start(self, command: str) -> int:
        return int(self.run(f"{command} >/dev/null 2>&1 & echo $!"))


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as server:
        return int(server.getsockname()[1])


@contextmanager
def booted(
    name: str, build: Path, memory_mb: int = 512, counts_instructions: bool = False
) -> Iterator[Board]:
    port, server_port = free_port(), free_port()
    flags = ["--build", str(build), "--memory", str(memory_mb), "--command-port", str(port)]
    flags += ["--forward", f"{server_port}:{SERVER_PORT}"]
    flags += ["--count-instructions"] if counts_instructions else []
    with subprocess.Popen(
        [str(ROOT / "tests/boards/boot"), *flags, name],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as qemu:
        # A kernel with too little memory may hang in silence.
        watchdog = threading.Timer(TIMEOUT_S, qemu.kill)
        watchdog.start()
        try:
            console = ""
            while "The board is up" not in console:
                line = qemu.stdout.readline() if qemu.stdout else ""
                if not line:
                    sys.exit(f"{name} did not boot with {memory_mb} MB:\n{console}")
                console += line
            watchdog.cancel()
            yield Board(port, server_port)
        finally:
            watchdog.cancel()
            qemu.kill()
