"""A throw-away Redis server."""

import socket
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from harness.process import Process
from harness.redis import Redis


@dataclass(frozen=True)
class Server:
    process: Process
    port: int
    redis: Redis


@contextmanager
def start_server(program: str, *, append_only: bool, options: Sequence[str] = ()) -> Iterator[Server]:
    port = _free_port()
    settings = ["--save", "", "--appendonly", "yes" if append_only else "no", *options]
    with (
        tempfile.TemporaryDirectory(prefix="windlass-bench-") as folder,
        Process([program, "--bind", "127.0.0.1", "--port", port, "--dir", folder, *settings]) as process,
    ):
        # Only its own log proves that the port is this server's, and was not taken meanwhile.
        while "Ready to accept connections" not in process.read_line("Redis was ready"):
            pass
        with Redis(port) as redis:
            yield Server(process, port, redis)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
        return port
