"""Starts each recorder on a process, with the same event, rate and stack size."""

import os
import secrets
import selectors
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from processes import LOOPBACK, Child, Command, Failure, free_port, within

RATE_HZ = 999


@dataclass(frozen=True)
class Tools:
    host: Path
    agent: Path


@dataclass(frozen=True)
class Recorder:
    name: str
    flags: tuple[str, ...] = ()
    is_perf: bool = False
    over_tls: bool = False
    rate_hz: int = RATE_HZ


AGENT = Recorder("agent")
AGENT_TLS = Recorder("agent-tls", over_tls=True)
BOARD = Recorder("board", ("--unwind", "board"))
BOARD_TLS = Recorder("board-tls", BOARD.flags, over_tls=True)
PERF = Recorder("perf", is_perf=True)
PERF_Z = Recorder("perf-z", ("-z",), is_perf=True)


class Relay:
    """Passes one connection on to a port, and counts the bytes of both directions."""

    def __init__(self, port: int) -> None:
        self.server = socket.create_server((LOOPBACK, 0))
        self.address = f"{LOOPBACK}:{self.server.getsockname()[1]}"
        self.bytes = 0
        threading.Thread(target=self.serve, args=(port,), daemon=True).start()

    def serve(self, port: int) -> None:
        with (
            suppress(OSError),  # The host reports a broken link.
            self.server.accept()[0] as near,
            socket.create_connection((LOOPBACK, port)) as far,
            selectors.DefaultSelector() as selector,
        ):
            selector.register(near, selectors.EVENT_READ, (near, far))
            selector.register(far, selectors.EVENT_READ, (far, near))
            while True:
                for key, _ in selector.select():
                    source, sink = key.data
                    if not (data := source.recv(1 << 16)):
                        return
                    self.bytes += len(data)
                    sink.sendall(data)


@dataclass(frozen=True)
class Attached:
    # What a board would run, and what writes the file; without a link they are one process.
    sampler: Child
    writer: Child
    relay: Relay | None = None


@contextmanager
def listening_agent(tools: Tools) -> Iterator[tuple[Child, int]]:
    port = free_port()
    os.environ["FLAME_TOKEN"] = secrets.token_hex(16)
    with Child([tools.agent, "--listen", f"{LOOPBACK}:{port}"]) as agent:
        sockets = Path(f"/proc/{agent.pid}/net/tcp")
        listens = f":{port:04X} 00000000:0000 0A"
        if not within(10, lambda: agent.ended() or listens in sockets.read_text()):
            raise Failure("the agent did not listen within 10 s")
        if agent.ended():
            raise agent.failure()
        yield agent, port


def wait_until_sampling(attached: Attached) -> None:
    """Until it has its rings, and has all but stopped using the CPU."""
    sampler = attached.sampler
    for _ in range(200):
        before_s = sampler.cpu_s()
        if within(0.1, attached.writer.ended):
            raise attached.writer.failure()
        state = Path(f"/proc/{sampler.pid}/stat").read_text().rpartition(") ")[2][0]
        if sampler.memory().ring_bytes and state == "S" and sampler.cpu_s() - before_s < 0.001:
            return
    raise Failure(f"{sampler.name} did not start sampling within 20 s")


@contextmanager
def attach(
    tools: Tools, recorder: Recorder, pid: int, output: Path, wrapper: Command = ()
) -> Iterator[Attached]:
    sampling = f"-e cpu-clock -F {recorder.rate_hz} --call-graph dwarf,32768 -p {pid}".split()
    flags: Command = [*sampling, *recorder.flags, "-o", output]
    output.unlink(missing_ok=True)
    with ExitStack() as stack:
        if recorder.over_tls:
            agent, port = stack.enter_context(listening_agent(tools))
            relay = Relay(port)
            stack.enter_context(relay.server)
            host = stack.enter_context(Child([tools.host, "connect", relay.address, *flags]))
            attached = Attached(agent, host, relay)
        else:
            # -B and -N spare perf a second pass over its file, which would count against it.
            perf: Command = ["perf", "record", "-B", "-N"]
            start: Command = perf if recorder.is_perf else [tools.agent, "record"]
            child = stack.enter_context(Child([*wrapper, *start, *flags]))
            attached = Attached(child, child)
        wait_until_sampling(attached)
        yield attached
