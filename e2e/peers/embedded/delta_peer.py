"""The merge of delta-rs."""

from collections.abc import Iterable

import deltalake
import pyarrow as pa

import peer


class Delta(peer.Peer):
    version = f"delta-rs {deltalake.__version__}"

    def __init__(self) -> None:
        self.table = deltalake.DeltaTable.create("target", peer.SCHEMA)

    def load(self, rows: pa.Table) -> None:
        deltalake.write_deltalake(self.table, rows, mode="append")

    def write(self, rows: pa.Table) -> None:
        merge = self.table.merge(rows, "t.id = s.id", source_alias="s", target_alias="t", streamed_exec=False)
        merge.when_matched_update_all().when_not_matched_insert_all().execute()

    def scan(self) -> Iterable[pa.RecordBatch]:
        yield from deltalake.DeltaTable("target").to_pyarrow_dataset().to_batches()


if __name__ == "__main__":
    peer.serve(Delta)
