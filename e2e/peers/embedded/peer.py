"""What the peers that are libraries share: they take commands, one a line, and answer each with a line.

"load" and "write" find their rows in the file batch.arrows. The answer to "scan" is followed by the table, as an Arrow
stream. A peer keeps its data in the working folder, and its one argument is its memory in MiB.
"""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable

import pyarrow as pa

SCHEMA = pa.schema(
    [pa.field("id", pa.int64(), nullable=False)]
    + [pa.field(f"n{i}", pa.int64()) for i in range(1, 7)]
    + [pa.field(f"s{i}", pa.string()) for i in range(1, 4)]
)
CORES = os.cpu_count() or 1


class Peer(ABC):
    version: str

    @abstractmethod
    def load(self, rows: pa.Table) -> None:
        """Adds new keys, in the fastest way."""

    def loaded(self) -> None:
        """Does what the load has left for later."""
        return

    @abstractmethod
    def write(self, rows: pa.Table) -> None:
        """Commits an upsert of distinct keys."""

    @abstractmethod
    def scan(self) -> Iterable[pa.RecordBatch]: ...


def memory_mib() -> int:
    return int(sys.argv[1])


def staged() -> pa.Table:
    return pa.ipc.open_stream(pa.memory_map("batch.arrows")).read_all()


def serve(start: Callable[[], Peer]) -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not pass for an answer
    peer = start()
    for line in sys.stdin:
        command = line.strip()
        if command == "load":
            peer.load(staged())
        elif command == "loaded":
            peer.loaded()
        elif command == "write":
            peer.write(staged())
        elif command not in ("version", "scan"):
            raise ValueError(f"unknown command {command}")
        answers.write(f"{peer.version}\n".encode())
        if command == "scan":
            with pa.ipc.new_stream(answers, SCHEMA) as stream:
                for batch in peer.scan():
                    stream.write_batch(batch.cast(SCHEMA))
        answers.flush()
