"""A program of Debian's in each language, as it is shipped: stripped, with Debian's libraries."""

import functools
import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from building import Run
from cache import cached
from targets import ARM, TARGETS, Failure, Target, debian_files, emulator, output_of

PACKAGES = ("libc6", "libgcc-s1", "libstdc++6", "libpcre2-8-0", "libreadline8t64", "libtinfo6",
            "lua5.4", "ninja-build", "ripgrep", "shfmt")
SETTINGS = ["patience=1", "max-steps=150000"]

LUA_INPUT = """
local words = {}
for word in ("stacks grow down and calls return"):gmatch("%a+") do words[#words + 1] = word end
table.sort(words, function(left, right) return #left < #right end)
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
print(string.format("%s %d %.2f", table.concat(words, ","):upper(), fib(6), math.sin(2) ^ 2))
"""
NINJA_INPUT = """
flags = -O2
rule compile
  command = cc $flags -c $in -o $out
build a.o: compile input
build b.o: compile a.o | input
  flags = -Os
build all: phony a.o b.o
"""
TEXT_INPUT = "one line\nframe 17 returns\nanother line\nframe 4 calls\n"
SHELL_INPUT = """
greet() { for name in "$@"; do echo "hello ${name:-you}" $((1 + 2)) | cat >&2; done; }
if [[ -n $1 ]]; then greet "$(basename "$1")"; else case $2 in a*) exit 1 ;; esac; fi
"""


@dataclass(frozen=True)
class Program:
    language: str
    command: str  # The path of its input is added.
    text: str


PROGRAMS = (
    Program("c", "lua5.4", LUA_INPUT),
    Program("c++", "ninja -n -f", NINJA_INPUT.replace("input", "{input}")),
    Program("rust", r"rg --threads 1 --no-ignore --line-number (?-u)frame\s[0-9]+", TEXT_INPUT),
    Program("go", "shfmt -i 2", SHELL_INPUT),
)


def go_functions(program: Path, scratch: Path) -> dict[str, int]:
    """Their addresses by name, from the function table of Go 1.18 and later."""
    output_of(["llvm-objcopy", f"--dump-section=.gopclntab={scratch}", program, "/dev/null"])
    table = scratch.read_bytes()
    word = "Q" if table[7] == 8 else "I"
    count, _, text, names, _, _, _, functions = struct.unpack_from(f"<8{word}", table, 8)
    addresses = {}
    for index in range(count):
        entry, record = struct.unpack_from("<II", table, functions + 8 * index)
        name = names + struct.unpack_from("<I", table, functions + record + 4)[0]
        addresses[table[name:table.index(0, name)].decode()] = text + entry
    if "main.main" not in addresses:
        raise Failure(f"{program} has no function main.main")
    return addresses


def real_run(target: Target, program: Program) -> Run:
    files = debian_files(target.debian_arch, *PACKAGES) / "usr"
    name, *arguments = program.command.split()
    path = files / "bin" / name

    def fill(directory: Path) -> None:
        (directory / "input").write_text(program.text.replace("{input}", f"{directory}/input"))
        settings = []
        if program.language == "go":
            addresses = go_functions(path, directory / "functions")
            settings = [f"root-function={addresses['runtime.main']}",
                        f"go-main={addresses['main.main']}"]
        (directory / "settings").write_text(" ".join(settings))

    directory = cached((path, program), fill)
    # With these, a Go program stays on one thread and gets no signals.
    options = ["-E", "GOMAXPROCS=1,GOGC=off,GODEBUG=asyncpreemptoff=1", "-L", str(files)]
    return Run(target.arch, SETTINGS + (directory / "settings").read_text().split(),
               [emulator(target.qemu), "-cpu", target.cpu, *options, str(path), *arguments,
                f"{directory}/input"])


def real_runs() -> Iterator[tuple[str, Callable[[], Run]]]:
    for target in TARGETS:
        for program in PROGRAMS if target != ARM else ():
            name = f"{target.arch}-real-{program.language}-{program.command.split()[0]}"
            yield name, functools.partial(real_run, target, program)
