"""PyIceberg's upsert, with a catalog in SQLite."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyiceberg
from pyiceberg.catalog import load_catalog

import peer


class PyIceberg(peer.Peer):
    version = f"PyIceberg {pyiceberg.__version__}"

    def __init__(self) -> None:
        catalog = load_catalog("peers", type="sql", uri="sqlite:///catalog.db", warehouse=Path.cwd().as_uri())
        catalog.create_namespace("peers")
        self.table = catalog.create_table("peers.target", peer.SCHEMA)

    def load(self, rows: pa.Table) -> None:
        self.table.append(rows)

    def write(self, rows: pa.Table) -> None:
        self.table.upsert(rows, join_cols=["id"])

    def scan(self) -> Iterable[pa.RecordBatch]:
        yield from self.table.scan().to_arrow_batch_reader()


if __name__ == "__main__":
    peer.serve(PyIceberg)
