"""Prints the results, and what they were measured on, as Markdown."""

import os
import platform
import re
from dataclasses import astuple, dataclass
from pathlib import Path

from processes import CORES, field_of, output_of

HEADING = "| Measure | Program | Target | flamehost | Peer | Result |\n|---|---|---|---|---|---|"


@dataclass(frozen=True)
class Line:
    measure: str
    target: str
    measured: str
    peer: str
    result: str


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def markdown(program: str, line: Line) -> str:
    measure, *rest = astuple(line)
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in (measure, program, *rest)) + " |"


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.findall(r"model name\s*: (.*)", cpuinfo)[0]
    kind = "virtual machine" if " hypervisor" in cpuinfo else "machine"
    memory_gib = field_of("\n" + Path("/proc/meminfo").read_text(), "MemTotal") / (1 << 20)
    return (
        f"An {platform.machine()} {kind}: {model}, {len(CORES)} cores, {memory_gib:.0f} GiB, "
        f"Linux {platform.release()}; load average {os.getloadavg()[0]:.1f} at the start."
    )


def version_of(program: Path | str) -> str:
    return output_of([program, "--version"]).strip()
