"""The limit: pyarrow appending to a Parquet file on each core, with no key and no sync."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

import peer


class Parquet(peer.Peer):
    version = f"pyarrow {pa.__version__}"

    def __init__(self) -> None:
        self.paths = [f"{i}.parquet" for i in range(peer.CORES)]
        self.files = [pq.ParquetWriter(p, peer.SCHEMA, compression="zstd", use_dictionary=False) for p in self.paths]
        self.threads = ThreadPoolExecutor(peer.CORES)

    def load(self, rows: pa.Table) -> None:
        self.write(rows)

    def write(self, rows: pa.Table) -> None:
        share = -(-len(rows) // len(self.files))
        parts = [rows.slice(i * share, share) for i in range(len(self.files))]
        list(self.threads.map(pq.ParquetWriter.write_table, self.files, parts))

    def scan(self) -> Iterable[pa.RecordBatch]:
        for file in self.files:
            file.close()
        yield from ds.dataset(self.paths).to_batches()


if __name__ == "__main__":
    peer.serve(Parquet)
