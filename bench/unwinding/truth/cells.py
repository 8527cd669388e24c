"""The builds of our own programs that make up the matrix."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from targets import AARCH64, ARM, RISCV64, TARGETS, THUMB, X86_64, Target

LEVELS = {"O0": "-O0", "O2": "-O2", "Os": "-Os", "lto": "-O2 -flto", "Oz": "-Oz"}
HARDENING = "-fstack-protector-all -fstack-clash-protection -D_FORTIFY_SOURCE=2 -fno-plt"
XTHEAD = ("-march=rv64gc_xtheadba_xtheadbb_xtheadbs_xtheadcondmov_xtheadfmemidx_xtheadmac"
          "_xtheadmemidx_xtheadmempair")


@dataclass(frozen=True)
class Cell:
    target: Target
    compiler: str  # gcc, clang19 or clang14
    level: str
    tables: bool = True
    gc: bool = False
    static: bool = False
    musl: bool = False
    vector_bits: int = 0
    program: str = "calls"  # calls, objects, or what contexts.c is to do: signal, fiber or thread
    variant: str = ""
    flags: str = ""
    cpu: str = ""

    @property
    def name(self) -> str:
        length = self.vector_bits if self.target.has_scalable_vectors else ""
        words = [
            self.target.name, self.compiler, self.level, "tables" if self.tables else "bare",
            "gc" if self.gc else "", "static" if self.static else "pie",
            "musl" if self.musl else "glibc", f"vector{length}" if self.vector_bits else "",
            self.program if self.program != "calls" else "", self.variant,
        ]
        return "-".join(filter(None, words))


def covering_cells(target: Target, compiler: str) -> Iterator[Cell]:
    """16 of the 128 combinations. Any four of the five switches meet in every setting, and each
    level of optimization meets both settings of each switch."""
    for tables, gc, static, musl in itertools.product((True, False), repeat=4):
        level = ("O2", "O0", "Os", "lto")[(tables ^ gc) + 2 * (tables ^ static)]
        vectors = tables ^ gc ^ static ^ musl ^ (compiler == "gcc")
        if target == RISCV64 and compiler == "gcc":
            vectors = False  # GCC 12 has no RVV.
        bits = (256 if gc ^ musl else 128) if vectors else 0
        yield Cell(target, compiler, level, tables, gc, static, musl, bits)


def common_cells(target: Target) -> Iterator[Cell]:
    gcc, clang = Cell(target, "gcc", "O2"), Cell(target, "clang19", "O2")
    yield Cell(target, "clang14", "O2")
    yield replace(gcc, tables=False, gc=True)  # Only .debug_frame, with dropped functions' entries.
    yield replace(clang, tables=False, gc=True)
    yield replace(gcc, program="objects")
    yield replace(clang, program="objects", level="Os", static=True)
    yield replace(gcc, tables=False, variant="fp", flags="-fno-omit-frame-pointer")
    yield replace(clang, tables=False, variant="fp", flags="-fno-omit-frame-pointer")
    yield replace(gcc, tables=False, variant="hardened", flags=HARDENING)
    if target != ARM:  # These mostly run the C library, which is the same for Thumb.
        yield replace(gcc, program="signal")
        yield replace(gcc, program="signal", tables=False, static=True, musl=True)
        yield replace(gcc, program="fiber")
        yield replace(gcc, program="thread", static=True)
        yield replace(gcc, program="thread", tables=False, static=True, musl=True)


def special_cells() -> Iterator[Cell]:
    outliner = "-mllvm -enable-machine-outliner"
    for tables in (True, False):
        yield Cell(RISCV64, "clang14", "Oz", tables, variant="outliner", flags=outliner)
        for target in (RISCV64, AARCH64, THUMB, X86_64):
            yield Cell(target, "clang19", "Oz", tables, variant="outliner", flags=outliner)
        yield Cell(RISCV64, "clang19", "O2", tables, variant="xthead", flags=XTHEAD,
                   cpu="thead-c906")
        for compiler in ("gcc", "clang19"):
            yield Cell(RISCV64, compiler, "Os", tables, variant="millicode", flags="-msave-restore")
            yield Cell(AARCH64, compiler, "O2", tables, variant="pac", cpu="max,pauth-impdef=on",
                       flags="-mbranch-protection=standard")
            yield Cell(AARCH64, compiler, "O2", tables, variant="nofp",
                       flags="-fomit-frame-pointer")
    yield Cell(X86_64, "gcc", "O2", False, variant="cet", flags="-fcf-protection=full")


def all_cells() -> Iterator[Cell]:
    for target in TARGETS:
        yield from covering_cells(target, "gcc")
        yield from covering_cells(target, "clang19")
        yield from common_cells(target)
    yield from special_cells()
