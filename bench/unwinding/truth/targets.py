"""The architectures, and where the tools and libraries for each come from."""

import functools
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]


class Failure(Exception):
    """A cell could not be built, traced or judged."""


def output_of(command: Sequence[str | Path], directory: Path | None = None) -> str:
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise Failure(f"{' '.join(map(str, command))}\n{done.stderr}")
    return done.stdout


@functools.cache
def debian_files(arch: str, *packages: str) -> Path:
    """From Debian 13, since 12 has nothing for riscv64."""
    command = [str(ROOT / "scripts/debian-archive"), "binary", "trixie", arch, *packages]
    return Path(output_of(command).strip())


@functools.cache
def emulator(name: str) -> str:
    """Debian 12's has no T-Head instructions and no vDSO, and takes half as long again a step."""
    native = output_of(["dpkg", "--print-architecture"]).strip()
    return f"{debian_files(native, 'qemu-user')}/usr/bin/{name}"


@dataclass(frozen=True)
class Target:
    name: str
    arch: str
    triplet: str
    debian_arch: str
    qemu: str
    cpu: str
    flags: str
    vector_flags: str
    vector_cpu: str  # {bits} and {bytes} are the length of a scalable vector.

    @property
    def has_scalable_vectors(self) -> bool:
        return "{" in self.vector_cpu


RISCV64 = Target("riscv64", "riscv64", "riscv64-linux-gnu", "riscv64", "qemu-riscv64", "rv64",
                 "-march=rv64gc", "-march=rv64gcv", "rv64,v=true,vext_spec=v1.0,vlen={bits}")
AARCH64 = Target("aarch64", "aarch64", "aarch64-linux-gnu", "arm64", "qemu-aarch64", "cortex-a53",
                 "", "-march=armv8.2-a+sve", "max,pauth=off,sve-default-vector-length={bytes}")
THUMB = Target("thumb", "armv7", "arm-linux-gnueabihf", "armhf", "qemu-arm", "cortex-a15",
               "-mthumb", "-mfpu=neon", "cortex-a15")
ARM = Target("arm", "armv7", "arm-linux-gnueabihf", "armhf", "qemu-arm", "cortex-a15",
             "-marm", "-mfpu=neon", "cortex-a15")
X86_64 = Target("x86_64", "x86_64", "x86_64-linux-gnu", "amd64", "qemu-x86_64", "qemu64",
                "", "-mavx2", "max")
TARGETS = (RISCV64, AARCH64, THUMB, ARM, X86_64)
