"""The fixed job, recorded by `flamehost connect` instead of `flameagent record`."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from board import LOOPBACK, SERVER_PORT, Board
from job import Cost, Job

TOKEN = "a-token-for-the-benchmark"
DROPBEAR = "/dropbear/loader --library-path /dropbear /dropbear/dropbear -i -R"
# For the board's end of a connection to finish.
CLOSING_S = 0.5


@dataclass(frozen=True)
class Host:
    flamehost: Path
    directory: Path
    board_arguments: list[str]

    def run(self, *arguments: str) -> str:
        here = str(self.directory)
        variables = {"FLAME_TOKEN": TOKEN, "XDG_CACHE_HOME": here, "XDG_CONFIG_HOME": here}
        command = [str(self.flamehost.resolve()), *arguments]
        done = subprocess.run(
            command, cwd=self.directory, env=os.environ | variables, capture_output=True, text=True
        )
        if done.returncode != 0:
            raise SystemExit(done.stderr)
        return done.stdout


@dataclass(frozen=True)
class ConnectedJob(Job):
    host: Host

    def instructions_during(self, action: Callable[[], object]) -> int:
        self.board.run("echo 0 >/tmp/job.in")
        action()
        time.sleep(CLOSING_S)
        rounds, with_ns, _ = self.rounds_and_ns("echo >/tmp/job.in")
        return with_ns - self.rounds_and_ns(f"echo {rounds} >/tmp/job.in")[1]

    def cost_of_recording(self, flags: str) -> Cost:
        connect = ["connect", *self.host.board_arguments, "--link-timeout", "60s", "--force"]
        connect += ["-p", str(self.pid), "-o", "run.flame", *flags.split()]
        instructions = self.instructions_during(lambda: self.host.run(*connect))
        instructions -= self.instructions_during(lambda: None)
        report = json.loads(self.host.run("report", "run.flame", "--json"))
        file_bytes = (self.host.directory / "run.flame").stat().st_size
        return Cost(instructions, report["samples"], report["lost"], file_bytes)


def start_agent(board: Board) -> list[str]:
    board.start(f"FLAME_TOKEN={TOKEN} flameagent --listen {SERVER_PORT}")
    return [f"{LOOPBACK}:{board.server_port}"]


def start_dropbear(board: Board, directory: Path) -> list[str]:
    key = directory / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", key], check=True)
    public = key.with_suffix(".pub").read_text().strip()
    board.run("test -d /dropbear || ! echo only riscv64-5.10 has Dropbear")
    board.run(f"mkdir -p /etc/dropbear /root/.ssh; echo {public} >/root/.ssh/authorized_keys")
    board.run("chmod -R go-w /root")
    board.start(f"nc -ll -p {SERVER_PORT} -e {DROPBEAR}")
    ssh = (
        f"ssh -F none -i {key} -o UserKnownHostsFile={directory}/hosts -o IdentityAgent=none "
        "-o StrictHostKeyChecking=accept-new -o KexAlgorithms=curve25519-sha256"
    )
    return [f"ssh://root@{LOOPBACK}:{board.server_port}", "--ssh", ssh]


@contextmanager
def host_of(board: Board, link: str, build: Path) -> Iterator[Host]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        arguments = start_dropbear(board, directory) if link == "ssh" else start_agent(board)
        board.run(f"until netstat -ltn | grep -q ':{SERVER_PORT} '; do sleep 0.05; done")
        yield Host(build / "bin/flamehost", directory, arguments)
