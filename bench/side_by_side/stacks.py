"""Reads each tool's stacks, and judges them all by the same rules."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

from processes import Failure

# Samples of each stack, whose outermost function comes first.
Stacks = Counter[tuple[str, ...]]
ROOT_FUNCTION = re.compile(r"_?start|_?dl_start_user|_*(GI_+)?clone3?")
PERF_FRAME = re.compile(r"\s*([0-9a-f]+) (.*?)(\+0x[0-9a-f]+)? \([^()]*\)")
NO_ADDRESS = "f" * 16


def read_folded(path: Path) -> Stacks:
    stacks = Stacks()
    for line in path.read_text(errors="replace").splitlines():
        frames, _, weight = line.rpartition(" ")
        stacks[tuple(frames.split(";")[1:])] += int(weight)
    return stacks


def read_perf_script(path: Path) -> Stacks:
    stacks = Stacks()
    # What follows the last blank line is nothing, or a sample that a time limit cut.
    for sample in path.read_text(errors="replace").split("\n\n")[:-1]:
        frames = [PERF_FRAME.fullmatch(line) for line in sample.splitlines()[:0:-1]]
        stacks[tuple(frame[2] for frame in frames if frame and frame[1] != NO_ADDRESS)] += 1
    return stacks


def write_folded(stacks: Stacks, path: Path) -> None:
    path.write_text("".join(f"all;{';'.join(stack)} {n}\n" for stack, n in stacks.items()))


@cache
def plain_name(function: str) -> str:
    """Without the scope, parameters, leading underscores and suffixes, on which tools differ."""
    name, removed = function.removesuffix("_[k]"), 1
    while removed:
        name, removed = re.subn(r"<[^<>]*>|\([^()]*\)|\[[^][]*\]", "", name)
    return name.rpartition("::")[2].partition(".")[0].lstrip(" _").partition(" ")[0]


def complete_share(stacks: Stacks) -> float:
    whole = (n for stack, n in stacks.items() if stack and ROOT_FUNCTION.fullmatch(stack[0]))
    return sum(whole) / stacks.total()


def mean_depth(stacks: Stacks) -> float:
    return sum(len(stack) * n for stack, n in stacks.items()) / stacks.total()


def hottest(stacks: Stacks) -> str:
    leaves = Counter[str]()
    for stack, n in stacks.items():
        if stack and (name := plain_name(stack[-1])):
            leaves[name] += n
    if not leaves:
        raise Failure("perf named no function")
    return leaves.most_common(1)[0][0]


def share_under(function: str, stacks: Stacks) -> float:
    under = (n for stack, n in stacks.items() if function in map(plain_name, stack))
    return sum(under) / stacks.total()


def check_agreement(tool: str, stacks: Stacks, reference: Stacks) -> None:
    """The reference's hottest function must have much the same share, give or take a run."""
    function = hottest(reference)
    share, expected = share_under(function, stacks), share_under(function, reference)
    if share == 0 or abs(share - expected) > 0.2:
        raise Failure(f"{function} has {share:.0%} in {tool}'s output and {expected:.0%} in perf's")
