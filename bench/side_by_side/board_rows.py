"""What recording costs: bytes, CPU, wake-ups, slowdown and memory."""

import math
import statistics
import time
from collections.abc import Iterator

from processes import MIB, Child
from recorders import AGENT, AGENT_TLS, BOARD, BOARD_TLS, PERF, PERF_Z, Recorder
from recorders import attach, listening_agent
from recording import Recording, elapsed_s, held
from stacks import complete_share, hottest, share_under
from table import Line, verdict
from trial import Profile, Trial

# Student's t for a two-sided 95% interval, by degrees of freedom; more take the last.
STUDENT_T = (math.inf, 12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36, 2.31, 2.26, 2.23)
FLAT_BYTES = MIB // 4
SAMPLE_BYTES = 40


def completeness(profile: Profile) -> str:
    return f"{complete_share(profile.stacks):.1%} of {profile.samples:,}"


def stacks(trial: Trial) -> Iterator[Line]:
    ours, plain, packed = (trial.profile(one) for one in (AGENT, PERF, PERF_Z))
    yield Line(
        "Complete stacks",
        "99%",
        completeness(ours),
        f"perf {completeness(plain)}; `-z` {completeness(packed)}",
        verdict(complete_share(ours.stacks) >= 0.99),
    )
    function = hottest(plain.stacks)
    shares = [f"{share_under(function, one.stacks):.0%}" for one in (ours, plain, packed)]
    peers = f"perf {shares[1]}; `-z` {shares[2]}"
    yield Line(f"Share under `{function}`", "Agrees", shares[0], peers, "checked")


def sizes(trial: Trial, to_file: Recorder, over_tls: Recorder) -> tuple[float, str]:
    disk = trial.profile(to_file).disk_bytes_a_sample()
    wire = trial.profile(over_tls).wire_bytes_a_sample()
    return max(disk, wire), f"{disk:.1f} on disk, {wire:.1f} on the wire"


def sample_bytes(trial: Trial) -> Iterator[Line]:
    larger, text = sizes(trial, AGENT, AGENT_TLS)
    plain, packed = (trial.profile(one).disk_bytes_a_sample() for one in (PERF, PERF_Z))
    yield Line(
        "Bytes a sample",
        f"{SAMPLE_BYTES}, and 6 times fewer than `-z`",
        f"{text}: {packed / larger:.1f} times fewer",
        f"perf {plain:,.0f}; `-z` {packed:,.0f}",
        verdict(larger <= SAMPLE_BYTES and packed >= 6 * larger),
    )


def board_bytes(trial: Trial) -> Iterator[Line]:
    larger, text = sizes(trial, BOARD, BOARD_TLS)
    profile = trial.profile(BOARD)
    yield Line(
        "Bytes a sample, `--unwind board`",
        f"{SAMPLE_BYTES}, with 99% complete",
        f"{text}; {completeness(profile)} complete; CPU {cpu_of(profile.recording)}",
        f"`perf -z` {trial.profile(PERF_Z).disk_bytes_a_sample():,.0f}",
        verdict(larger <= SAMPLE_BYTES and complete_share(profile.stacks) >= 0.99),
    )


def cpu_of(recording: Recording) -> str:
    return f"{recording.steady_share():.2%} + {recording.fixed_cpu_s() * 1000:.0f} ms"


def cpu(trial: Trial) -> Iterator[Line]:
    disk, wire, plain, packed = (
        trial.profile(one).recording for one in (AGENT, AGENT_TLS, PERF, PERF_Z)
    )
    larger = max(disk.steady_share(), wire.steady_share())
    ratio = larger / packed.steady_share()
    target = 0.008 if trial.program.name == "python" else 0.02
    yield Line(
        "Recorder's CPU, steady + once",
        f"{target:.1%}, and under half of `-z`'s",
        f"{cpu_of(disk)} to disk, {cpu_of(wire)} to the wire: {ratio:.2f} of `-z`'s",
        f"perf {cpu_of(plain)}; `-z` {cpu_of(packed)}",
        verdict(larger <= target and ratio < 0.5),
    )


def wakeups(child: Child, seconds: float) -> int:
    time.sleep(0.5)  # Start-up's last work is not idleness.
    before = child.switches()
    time.sleep(seconds)
    return child.switches() - before


def idle(trial: Trial) -> Iterator[Line]:
    seconds = trial.scale.idle_s
    with listening_agent(trial.tools) as (agent, _):
        count = wakeups(agent, seconds)
    yield Line(f"Wake-ups in {seconds:g} s, listening", "0", str(count), "", verdict(count == 0))
    counts = []
    for recorder in (AGENT, PERF_Z):
        with held(["true"]) as sleeper:
            with attach(trial.tools, recorder, sleeper.pid, trial.file("idle")) as attached:
                counts.append(wakeups(attached.sampler, seconds))
    measure = f"Wake-ups in {seconds:g} s, recording a sleeper"
    yield Line(measure, "0", str(counts[0]), f"`perf -z` {counts[1]}", verdict(counts[0] == 0))


def excess(times: list[float], others: list[float]) -> tuple[float, float]:
    """The mean of the rounds' relative differences, and half of its 95% interval."""
    ratios = [one / other - 1 for one, other in zip(times, others)]
    student_t = STUDENT_T[min(len(ratios), len(STUDENT_T)) - 1]
    return statistics.mean(ratios), student_t * statistics.stdev(ratios) / math.sqrt(len(ratios))


def slowdown(trial: Trial) -> Iterator[Line]:
    sides = [None, AGENT, PERF, PERF_Z]
    for recorder in (AGENT, PERF, PERF_Z):
        trial.profile(recorder)  # Shows that it really records this program.
    command = trial.program.command(trial.scale.slowdown_size)
    times: dict[Recorder | None, list[float]] = {side: [] for side in sides}
    for _ in range(trial.scale.rounds):
        for side in sides:
            times[side].append(elapsed_s(trial.tools, command, side, trial.file("slowdown")))
        sides.append(sides.pop(0))
    slowdowns = (excess(times[one], times[None]) for one in (AGENT, PERF, PERF_Z))
    ours, plain, packed = (f"{mean:+.1%} ± {error:.1%}" for mean, error in slowdowns)
    against = [excess(times[AGENT], times[peer]) for peer in (PERF, PERF_Z)]
    slower = any(mean > error for mean, error in against)
    faster = all(mean < -error for mean, error in against)
    result = verdict(faster) if slower or faster else "tie"
    yield Line("Slowdown", "No more than perf's", ours, f"perf {plain}; `-z` {packed}", result)


def memory_of(recording: Recording) -> str:
    return f"{recording.peak_bytes() / MIB:.1f} ({recording.ring_bytes() / MIB:.1f})"


def memory(trial: Trial) -> Iterator[Line]:
    disk, wire, plain, packed = (
        trial.profile(one).recording for one in (AGENT, AGENT_TLS, PERF, PERF_Z)
    )
    yield Line(
        "Recorder's peak MiB (of which rings)",
        "12 on two cores",
        f"{memory_of(disk)} to disk, {memory_of(wire)} to the wire",
        f"perf {memory_of(plain)}; `-z` {memory_of(packed)}",
        verdict(max(disk.peak_bytes(), wire.peak_bytes()) <= 12 * MIB),
    )


def flatness(trial: Trial) -> Iterator[Line]:
    ours, peer = trial.record(trial.scale.long_size, AGENT, PERF_Z)
    samples = trial.read(ours).samples
    yield Line(
        f"Recorder's growth over {samples:,} samples",
        f"Flat: under {FLAT_BYTES // 1024} KiB",
        f"{ours.growth_bytes() // 1024:+,} KiB",
        f"`perf -z` {peer.growth_bytes() // 1024:+,} KiB",
        verdict(ours.growth_bytes() < FLAT_BYTES),
    )
