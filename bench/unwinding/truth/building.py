"""Builds a cell's program, and says how to run it."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path

from cache import cached, contents
from cells import LEVELS, Cell
from targets import HERE, Failure, Target, debian_files, emulator, output_of

SOURCES = HERE / "programs"
OUT = "{out}"


@dataclass(frozen=True)
class Run:
    arch: str
    settings: list[str]  # Those of `unwind_truth trace`.
    command: list[str]


@functools.cache
def version_of(tool: str) -> str:
    return output_of([tool, "--version"])


@functools.cache
def musl_flags(target: Target) -> list[str]:
    files = debian_files(target.debian_arch, "musl", "musl-dev")
    triplet = target.triplet.replace("gnu", "musl")

    def copy(directory: Path) -> None:
        # Debian 12's riscv64 linker crashes on the debug sections of these newer objects.
        for name in ("crt1.o", "Scrt1.o", "crti.o", "crtn.o", "libc.a", "libc.so"):
            source = files / "usr/lib" / triplet / name
            output_of(["llvm-objcopy", "--strip-debug", source, directory / name])

    libraries = cached((files, triplet), copy)
    return ["-isystem", f"{files}/usr/include/{triplet}", f"-B{libraries}", f"-L{libraries}"]


def compiler_command(cell: Cell) -> list[str]:
    target, is_cpp = cell.target, cell.program == "objects"
    if cell.compiler == "gcc":
        command = [f"{target.triplet}-{'g++' if is_cpp else 'gcc'}"]
    else:
        command = [f"clang{'++' if is_cpp else ''}-{cell.compiler[-2:]}",
                   f"--target={target.triplet}", "--ld-path=ld.lld-19"]
    no = "" if cell.tables else "no-"
    command += f"""{target.flags} {LEVELS[cell.level]} -g -Wl,--build-id {cell.flags}
                   -f{no}asynchronous-unwind-tables -f{no}unwind-tables""".split()
    if cell.vector_bits:
        command.append(target.vector_flags)
    if cell.gc:
        command += ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
    if cell.musl:
        command += musl_flags(target)
    return command


def build_commands(cell: Cell) -> list[list[str]]:
    """Each makes a FILE.full, and FILE is to be its stripped copy."""
    compiler = compiler_command(cell)
    commands = []
    inputs = {"calls": ["calls.c", "vectors.c", "library.c"], "objects": ["objects.cc"]}.get(
        cell.program, ["contexts.c"])
    linking = ["-static", "-fno-pie"] if cell.static else ["-pie", "-fPIE"]
    if "library.c" in inputs and not cell.static:
        library = f"{OUT}/library.so.full"
        commands.append([*compiler, "-shared", "-fPIC", "-Wl,-soname,library.so", inputs.pop(),
                         "-o", library])
        linking += [library, f"-Wl,-rpath,{OUT}"]
    if cell.musl and not cell.static:
        linking.append(f"-Wl,--dynamic-linker={musl_flags(cell.target)[-1][2:]}/libc.so")
    return [*commands, [*compiler, *inputs, *linking, "-o", f"{OUT}/program.full"]]


def build(cell: Cell) -> Path:
    commands = build_commands(cell)
    is_gnu = cell.compiler == "gcc"
    strip = [f"{cell.target.triplet}-strip"] if is_gnu else ["llvm-strip", "--strip-all-gnu"]

    def fill(directory: Path) -> None:
        for command in commands:
            output_of([word.replace(OUT, str(directory)) for word in command], SOURCES)
        for full in directory.glob("*.full"):
            output_of([*strip, full, "-o", full.with_suffix("")])

    used = [file for file in SOURCES.iterdir()
            if file.suffix == ".h" or any(file.name in command for command in commands)]
    return cached((commands, strip, version_of(commands[0][0]), contents(used)), fill) / "program"


def address_of(program: Path, function: str) -> str:
    for line in output_of(["llvm-nm", f"{program}.full"]).splitlines():
        if line.endswith(f" t {function}"):
            return f"0x{line.split()[0]}"
    raise Failure(f"{program}.full has no function {function}")


def run_of(cell: Cell) -> Run:
    target, program = cell.target, build(cell)
    cpu, settings = cell.cpu or target.cpu, []
    if cell.vector_bits:
        cpu = target.vector_cpu.format(bits=cell.vector_bits, bytes=cell.vector_bits // 8)
        if target.has_scalable_vectors:
            settings.append(f"vector-bytes={cell.vector_bits // 8}")
    if cell.program == "thread":
        first = "start" if cell.musl else "start_thread"
        settings.append(f"root-function={address_of(program, first)}")
    libraries = [] if os.uname().machine == target.arch else ["-L", f"/usr/{target.triplet}"]
    command = [emulator(target.qemu), "-cpu", cpu, *libraries, str(program), cell.program]
    return Run(target.arch, settings, command)
