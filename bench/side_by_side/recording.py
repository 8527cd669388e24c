"""Runs a program under recorders, and measures the two sides apart."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from processes import ONE_CORE, Child, Command, Failure, Memory, within
from programs import busybox
from recorders import Attached, Recorder, Tools, attach


@dataclass(frozen=True)
class Reading:
    program_cpu_s: float
    recorder_cpu_s: float
    memory: Memory


@dataclass
class Recording:
    recorder: Recorder
    path: Path
    readings: list[Reading] = field(default_factory=list)
    program_cpu_s: float = 0
    recorder_cpu_s: float = 0
    wire_bytes: int = 0
    file_bytes: int = 0

    def steady_share(self) -> float:
        """The recorder's CPU for each second of the program's, over the last three quarters."""
        end = self.program_cpu_s
        steady = [one for one in self.readings if end / 4 <= one.program_cpu_s < end]
        if len(steady) < 2:
            raise Failure("the program ended too soon to show a steady state")
        first, last = steady[0], steady[-1]
        spent_s = last.recorder_cpu_s - first.recorder_cpu_s
        return spent_s / (last.program_cpu_s - first.program_cpu_s)

    def fixed_cpu_s(self) -> float:
        """What starting and ending cost: all that the steady share does not explain."""
        return max(0, self.recorder_cpu_s - self.steady_share() * self.program_cpu_s)

    def peak_bytes(self) -> int:
        return max(one.memory.peak_bytes for one in self.readings)

    def ring_bytes(self) -> int:
        return max(one.memory.ring_bytes for one in self.readings)

    def growth_bytes(self) -> int:
        """The most that it held in the last third, less the most in the first."""
        end = self.program_cpu_s
        early = [one for one in self.readings if one.program_cpu_s <= end / 3]
        late = [one for one in self.readings if one.program_cpu_s >= end * 2 / 3]
        most = [max(one.memory.now_bytes for one in part) for part in (early, late)]
        return most[1] - most[0]


def held(command: Command) -> Child:
    """A program that waits for `release`, so that no recorder's start-up is in its time."""
    program = Child([busybox(), "sh", "-c", 'read -r go && exec "$@"', "sh", *command])
    program.name = "the profiled program"
    return program


def release(program: Child) -> None:
    assert program.process.stdin
    program.process.stdin.write(b"\n")
    program.process.stdin.flush()


def record(
    tools: Tools, command: Command, recorders: Sequence[Recorder], stem: Path
) -> list[Recording]:
    with ExitStack() as stack:
        program = stack.enter_context(held(command))
        running: list[tuple[Recording, Attached]] = []
        for recorder in recorders:
            path = Path(f"{stem}-{recorder.name}.{'data' if recorder.is_perf else 'flame'}")
            attached = stack.enter_context(attach(tools, recorder, program.pid, path))
            running.append((Recording(recorder, path), attached))

        def all_written() -> bool:
            for recording, attached in running:
                sampler = attached.sampler
                reading = Reading(program.cpu_s(), sampler.cpu_s(), sampler.memory())
                recording.readings.append(reading)
            time.sleep(0.04)
            return program.ended() and all(attached.writer.ended() for _, attached in running)

        release(program)
        if not within(900, all_written):
            raise Failure("the recording did not end within 15 minutes")
        for recording, attached in running:
            recording.program_cpu_s = program.cpu_s()
            recording.recorder_cpu_s = attached.sampler.cpu_s()
            recording.wire_bytes = attached.relay.bytes if attached.relay else 0
            attached.writer.check()
            recording.file_bytes = recording.path.stat().st_size
        program.check()
    return [recording for recording, _ in running]


def elapsed_s(tools: Tools, command: Command, recorder: Recorder | None, output: Path) -> float:
    """The program's wall time, on one core that it shares with the recorder."""
    with ExitStack() as stack:
        program = stack.enter_context(held([*ONE_CORE, *command]))
        if recorder:
            attached = stack.enter_context(attach(tools, recorder, program.pid, output, ONE_CORE))
        start = time.perf_counter()
        release(program)
        program.check()
        wall_s = time.perf_counter() - start
        if recorder:
            attached.writer.check()
    return wall_s
