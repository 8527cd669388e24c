"""Takes samply from a perf.data to named stacks, by the requests that its web page would make."""

import http.client
import json
import re
import subprocess
import time
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from processes import LOOPBACK, Child, Failure, free_port, timed
from programs import conda_program
from stacks import Stacks

# A library's index and an address in it.
Address = tuple[int, int]


def addresses_of(thread: Any) -> list[Address | None]:
    """For each of the thread's frames; None where it is in no library."""
    resources, libraries = thread["funcTable"]["resource"], thread["resourceTable"]["lib"]
    frames = zip(thread["frameTable"]["func"], thread["frameTable"]["address"])
    return [
        (libraries[resources[function]], address) if resources[function] >= 0 else None
        for function, address in frames
    ]


def ask_server(profile: Path, request: str) -> bytes:
    port = free_port()
    load = ["load", "--no-open", "--address", LOOPBACK, "--port", str(port)]
    with Child([conda_program("samply"), *load, profile], subprocess.PIPE) as server:
        assert server.process.stdout
        found = re.search(r"symbolServer=(\S+)", server.process.stdout.readline().decode())
        if not found:
            raise Failure("samply load named no symbol server")
        connection = http.client.HTTPConnection(LOOPBACK, port, timeout=120)
        connection.request("POST", f"{urlsplit(unquote(found[1])).path}/symbolicate/v5", request)
        return connection.getresponse().read()


def stacks_of(thread: Any, names: dict[Address | None, list[str]]) -> Stacks:
    addresses, table = addresses_of(thread), thread["stackTable"]
    known: list[tuple[str, ...]] = []
    for prefix, frame in zip(table["prefix"], table["frame"]):
        known.append((*(() if prefix is None else known[prefix]), *names[addresses[frame]]))
    return Stacks(() if stack is None else known[stack] for stack in thread["samples"]["stack"])


def symbolize(perf_data: Path) -> tuple[float, Stacks]:
    """The seconds are samply's alone: this script's work between its steps is not timed."""
    path = perf_data.with_suffix(".json")
    samply = conda_program("samply")
    import_s = timed([samply, "import", "--save-only", "-o", path, perf_data]).wall_s
    profile = json.loads(path.read_text())
    wanted = sorted({one for thread in profile["threads"] for one in addresses_of(thread) if one})
    libraries = [[library["debugName"], library["breakpadId"]] for library in profile["libs"]]
    request = json.dumps({"memoryMap": libraries, "stacks": [wanted]})

    start = time.perf_counter()
    reply = ask_server(path, request)
    serve_s = time.perf_counter() - start

    names: dict[Address | None, list[str]] = {None: ["[unknown]"]}
    for address, frame in zip(wanted, json.loads(reply)["results"][0]["stacks"][0], strict=True):
        inside_out = [*frame.get("inlines", []), frame]
        names[address] = [one.get("function", "[unknown]") for one in reversed(inside_out)]
    stacks = sum((stacks_of(thread, names) for thread in profile["threads"]), Stacks())
    return import_s + serve_s, stacks
