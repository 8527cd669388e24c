"""CPython's fixed job, which job.py describes. It parses and compiles a part of its own library."""

import gc
import os
import select
import sys
import time


def main() -> None:
    with open(os.__file__, encoding="utf-8") as file:
        functions = file.read().split("\ndef ")[1:12]
    sources = ["def " + text.split("\n\n\n")[0].split("\nif ")[0] for text in functions]
    gc.disable()  # When it runs would depend on the rounds before.
    requests = open(0, "rb", buffering=0)
    while line := requests.readline():
        wanted, rounds, start_ns = int(line), 0, time.monotonic_ns()
        while True:
            code = compile(sources[rounds % len(sources)], "job", "exec")
            sorted(repr(code.co_consts).split(), key=str.lower)
            rounds += 1
            if select.select([0], [], [], 0)[0] or rounds == wanted:
                break
        sys.stdout.write(f"{rounds} {time.monotonic_ns() - start_ns}\n")
        sys.stdout.flush()
        if wanted == 0:
            requests.readline()


if __name__ == "__main__":
    main()
