"""What analysis costs: the first flame graph, throughput, text, and growth with the samples."""

import math
import statistics
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import samply
from processes import CORES, MIB, ONE_CORE, Command, Failure, Timing, empty_caches, timed
from recorders import AGENT, PERF
from stacks import Stacks, check_agreement, complete_share, hottest, mean_depth
from stacks import read_folded, read_perf_script, write_folded
from table import Line, verdict
from trial import DENSE, Profile, Trial

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
SAMPLES_PER_S = 200_000
SAMPLE_BYTES, STACK_BYTES = 64, 1024


def check_svg(trial: Trial, svg: Path) -> None:
    function = hottest(trial.profile(PERF).stacks)
    if function not in svg.read_text(errors="replace"):
        raise Failure(f"{svg.name} does not show {function}")


def check_peer(trial: Trial, tool: str, stacks: Stacks) -> None:
    reference = trial.profile(PERF).stacks
    if not math.isclose(stacks.total(), reference.total(), rel_tol=0.01):
        raise Failure(f"{tool} gave {stacks.total()} of {reference.total()} samples")
    check_agreement(tool, stacks, reference)


def described(seconds: float, stacks: Stacks) -> str:
    depth, complete = mean_depth(stacks), complete_share(stacks)
    return f"{seconds:.2f} s, {depth:.1f} frames deep, {complete:.1%} complete"


def our_first_graph_s(trial: Trial) -> float:
    """From the file as `flameagent record` left it, which holds no stored analysis."""
    svg, recording = trial.file("ours.svg"), trial.profile(AGENT).recording
    if recording.path.stat().st_size != recording.file_bytes:
        raise Failure(f"{recording.path.name} has grown since it was recorded, so it is not cold")
    for path in trial.program.debug_files:
        path.read_bytes()  # Into the page cache, for every tool alike.
    with empty_caches():
        seconds = timed([trial.tools.host, "flame", recording.path, "-o", svg]).wall_s
    check_svg(trial, svg)
    return seconds


def cold_against_perf(trial: Trial) -> Iterator[Line]:
    ours_s = statistics.median(our_first_graph_s(trial) for _ in range(trial.scale.cold_runs))
    theirs = trial.profile(PERF)
    text, folded, svg = (trial.file(f"inline.{suffix}") for suffix in ("txt", "folded", "svg"))
    limit_s = trial.scale.perf_limit_s
    with empty_caches():
        script = timed(["perf", "script", "--inline", "-i", theirs.recording.path], text, limit_s)
    stacks, perf_s = read_perf_script(text), script.wall_s
    if script.finished:
        check_peer(trial, "perf script --inline", stacks)
        write_folded(stacks, folded)
        perf_s += timed(["perl", FLAMEGRAPH, folded], svg).wall_s
        check_svg(trial, svg)
        peer = described(perf_s, stacks)
    else:
        peer = f"stopped after {perf_s:.0f} s, at sample {stacks.total():,} of {theirs.samples:,}"
    target = 30 if trial.program.debug_files else 10
    met = perf_s >= target * ours_s
    ratio = f"{'' if script.finished else 'over '}{perf_s / ours_s:.1f} times as fast"
    yield Line(
        "Cold, to an SVG with inlined frames",
        f"{target} times as fast as perf",
        f"{described(ours_s, trial.profile(AGENT).stacks)}: {ratio}",
        f"perf {peer}",
        verdict(met) if met or script.finished else "undecided",
    )


def cold_against_samply(trial: Trial) -> Iterator[Line]:
    perf_data = trial.profile(PERF).recording.path
    ours, theirs = [], []
    for _ in range(trial.scale.cold_runs):
        ours.append(our_first_graph_s(trial))
        with empty_caches():
            seconds, stacks = samply.symbolize(perf_data)
        check_peer(trial, "samply", stacks)
        theirs.append(seconds)
    ours_s, samply_s = statistics.median(ours), statistics.median(theirs)
    yield Line(
        "Cold, beside samply's names alone",
        "2 times as fast as samply",
        f"{ours_s:.2f} s: {samply_s / ours_s:.2f} times as fast",
        f"samply {described(samply_s, stacks)}",
        verdict(samply_s >= 2 * ours_s),
    )


@cache
def best_of(repeats: int, *command: str | Path) -> Timing:
    return min((timed(command) for _ in range(repeats)), key=lambda timing: timing.wall_s)


def dense_pair(trial: Trial) -> list[Profile]:
    """A recording, and one of about ten times the samples. Reading them warms the caches."""
    size = trial.scale.dense_size
    small, large = trial.profile(DENSE, size / 10), trial.profile(DENSE, size)
    if large.samples < 1.5 * small.samples:
        raise Failure(f"{small.samples} and {large.samples} samples are too alike to compare")
    return [small, large]


def warm(trial: Trial, wrapper: Command) -> list[Timing]:
    paths = (profile.recording.path for profile in dense_pair(trial))
    return [best_of(trial.scale.repeats, *wrapper, *trial.fold(path)) for path in paths]


def throughput(trial: Trial) -> Iterator[Line]:
    small, large = dense_pair(trial)
    perf = trial.profile(PERF)
    peer = f"`perf script --no-inline` {perf.samples / perf.text_s:,.0f} overall, on one core"
    for cores, wrapper in ((1, ONE_CORE), (len(CORES), ())):
        short, long = warm(trial, wrapper)
        overall = large.samples / long.wall_s
        measured, rate = f"{overall:,.0f} overall, for {large.samples:,}", overall
        # A smaller difference is noise, and would give any rate at all.
        if long.wall_s > 1.15 * short.wall_s:
            rate = (large.samples - small.samples) / (long.wall_s - short.wall_s)
            measured = f"{rate:,.0f} past start-up; {measured}"
        measure = f"Samples a second, warm, {cores} of {len(CORES)} cores"
        target = SAMPLES_PER_S * cores
        yield Line(measure, f"{target:,}", measured, peer, verdict(rate >= target))


def scaling(trial: Trial) -> Iterator[Line]:
    (small, large), (short, long) = dense_pair(trial), warm(trial, ())
    factor = large.samples / small.samples
    yield Line(
        f"Time for {factor:.1f} times the samples",
        f"{factor:.1f} times",
        f"{short.wall_s:.2f} to {long.wall_s:.2f} s: {long.wall_s / short.wall_s:.1f} times",
        "",
        verdict(long.wall_s <= factor * short.wall_s),
    )
    samples, stacks = large.samples - small.samples, len(large.stacks) - len(small.stacks)
    growth = long.peak_bytes - short.peak_bytes
    allowed = SAMPLE_BYTES * samples + STACK_BYTES * stacks
    yield Line(
        f"Host's memory for {samples:,} more samples and {stacks:,} more stacks",
        f"{allowed / MIB:+.1f} MiB",
        f"{growth / MIB:+.1f} MiB, to {long.peak_bytes / MIB:.0f}; {growth // samples} B each",
        "",
        verdict(growth <= allowed),
    )


def text(trial: Trial) -> Iterator[Line]:
    perf, path, folded = trial.profile(PERF), trial.file("large.txt"), trial.file("large.folded")
    once = perf.text.read_bytes()
    copies = math.ceil(trial.scale.text_bytes / len(once))
    path.write_bytes(once * copies)
    timed(trial.fold(path), folded)
    stacks = read_folded(folded)
    # Each sample weighs its period.
    expected = perf.samples * copies * (10**9 // PERF.rate_hz)
    if not math.isclose(stacks.total(), expected, rel_tol=0.001):
        raise Failure(f"the folded text weighs {stacks.total()}, not {expected}")
    check_agreement("the folded text", stacks, perf.stacks)
    seconds = best_of(trial.scale.repeats, *ONE_CORE, *trial.fold(path)).wall_s
    path.unlink()
    rate = len(once) * copies / seconds / 1e6
    yield Line(
        "`perf script` text to folded, one core",
        "200 MB/s",
        f"{rate:,.0f} MB/s",
        f"perf writes it at {len(once) / perf.text_s / 1e6:.0f} MB/s",
        verdict(rate >= 200),
    )
