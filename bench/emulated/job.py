"""A fixed job on a board whose nanosecond is one instruction.

The job reads a number of rounds, does them, and prints the rounds and the nanoseconds. Given 0, it
works until the next line comes. It is always runnable and the board has one CPU, so whatever else
the board does meanwhile, in any process or in the kernel, makes the job that much longer.
"""

import base64
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from board import Board

PROGRAMS = {
    "small": "fixed-job",
    "thread": "fixed-job in-a-thread",
    "python": "python3.13 /tmp/job.py",
}
RECORDING = "/tmp/run.flame"
ANSWER = 'read -r answer </tmp/job.out; echo "job: $answer"'


@dataclass(frozen=True)
class Cost:
    """Of one `flameagent record`, from its exec to its exit."""

    instructions: int
    samples: int
    lost: int
    file_bytes: int


@dataclass(frozen=True)
class Job:
    board: Board
    pid: int

    def rounds_and_ns(self, command: str) -> tuple[int, int, str]:
        said = self.board.run(f"{command}; {ANSWER}")
        answer = re.search(r"^job: (\d+) (\d+)$", said, re.MULTILINE)
        if not answer:
            sys.exit(f"the job did not answer:\n{said}")
        return int(answer[1]), int(answer[2]), said

    def cost_of_recording(self, flags: str) -> Cost:
        self.board.run(f"rm -f {RECORDING}")
        agent = f"flameagent record -p {self.pid} -o {RECORDING} {flags}"
        rounds, with_ns, said = self.rounds_and_ns(
            f"echo 0 >/tmp/job.in; {agent}; echo >/tmp/job.in"
        )
        _, without_ns, _ = self.rounds_and_ns(f"echo {rounds} >/tmp/job.in")
        wrote = re.search(r"wrote (\d+) samples to \S+ \((\d+) bytes", said)
        lost = re.search(r"(\d+) records were lost", said)
        if not wrote:
            sys.exit(f"cannot read the agent's summary:\n{said}")
        return Cost(with_ns - without_ns, int(wrote[1]), int(lost[1]) if lost else 0, int(wrote[2]))


@contextmanager
def started(board: Board, program: str) -> Iterator[Job]:
    script = base64.b64encode(Path(__file__).with_name("python_job.py").read_bytes()).decode()
    board.run(f"echo {script} | base64 -d >/debian/tmp/job.py")
    board.run("rm -f /tmp/job.in /tmp/job.out; mkfifo /tmp/job.in /tmp/job.out")
    pid = board.run(f"{PROGRAMS[program]} <>/tmp/job.in 1<>/tmp/job.out 2>/dev/console & echo $!")
    job = Job(board, int(pid))
    job.rounds_and_ns("echo 50 >/tmp/job.in")  # So that its pages are in memory.
    yield job
    board.run(f"kill {job.pid}")
