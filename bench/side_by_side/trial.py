"""One program's recordings, each made once and checked before any row may use it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from processes import ONE_CORE, Command, Failure, timed
from programs import Program
from recorders import AGENT, PERF, Recorder, Tools
from recording import Recording, record
from stacks import Stacks, check_agreement, read_folded, read_perf_script


@dataclass(frozen=True)
class Scale:
    """Sizes are in a program's units of work, which are roughly seconds."""

    size: float
    long_size: float
    dense_size: float
    slowdown_size: float
    rounds: int
    repeats: int
    cold_runs: int
    idle_s: float
    text_bytes: int
    perf_limit_s: float


FULL = Scale(5, 24, 10, 1, 5, 2, 3, 3, 200_000_000, 60)
QUICK = Scale(1, 3, 2, 0.3, 2, 1, 1, 1, 20_000_000, 5)
# At 999 Hz, enough samples to outweigh the host's start-up would take minutes to record.
DENSE = replace(AGENT, name="dense", rate_hz=15_000)


@dataclass(frozen=True)
class Profile:
    recording: Recording
    stacks: Stacks
    # Folded stacks of ours, or `perf script` text with no inlined frames.
    text: Path
    text_s: float

    @property
    def samples(self) -> int:
        return self.stacks.total()

    def kept_share(self) -> float:
        return self.samples / (self.recording.program_cpu_s * self.recording.recorder.rate_hz)

    def disk_bytes_a_sample(self) -> float:
        return self.recording.file_bytes / self.samples

    def wire_bytes_a_sample(self) -> float:
        return self.recording.wire_bytes / self.samples


@dataclass
class Trial:
    tools: Tools
    scale: Scale
    program: Program
    directory: Path
    profiles: dict[tuple[Recorder, float], Profile] = field(default_factory=dict)

    def file(self, name: str) -> Path:
        return self.directory / f"{self.program.name}-{name}"

    def record(self, size: float, *recorders: Recorder) -> list[Recording]:
        return record(self.tools, self.program.command(size), recorders, self.file(f"{size:g}"))

    def fold(self, path: Path) -> Command:
        return [self.tools.host, "export", path, "-f", "folded"]

    def read(self, recording: Recording) -> Profile:
        recorder, text = recording.recorder, recording.path.with_suffix(".txt")
        if recorder.is_perf:
            timing = timed([*ONE_CORE, "perf", "script", "--no-inline", "-i", recording.path], text)
            profile = Profile(recording, read_perf_script(text), text, timing.wall_s)
        else:
            timing = timed(self.fold(recording.path), text)
            profile = Profile(recording, read_folded(text), text, timing.wall_s)
        # A peer that drops samples only flatters its own costs; ours may not.
        least = 0.9 if not recorder.is_perf and recorder != DENSE else 0.25
        if not least <= profile.kept_share() <= 1.25:
            raise Failure(f"{recorder.name} has {profile.kept_share():.0%} of the samples due")
        return profile

    def profile(self, recorder: Recorder, size: float | None = None) -> Profile:
        key = (recorder, size or self.scale.size)
        if key not in self.profiles:
            profile = self.read(self.record(key[1], recorder)[0])
            # A program's mix of work changes with its size, so only equal sizes must agree.
            if recorder != PERF and size is None:
                check_agreement(recorder.name, profile.stacks, self.profile(PERF).stacks)
            self.profiles[key] = profile
        return self.profiles[key]
