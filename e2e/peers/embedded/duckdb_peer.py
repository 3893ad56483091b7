"""DuckDB's MERGE into a table of its own format."""

from collections.abc import Iterable

import duckdb
import pyarrow as pa

import peer


class DuckDB(peer.Peer):
    version = f"DuckDB {duckdb.__version__}"

    def __init__(self) -> None:
        self.connection = duckdb.connect("rows.duckdb", config={"autoinstall_known_extensions": False})
        self.connection.execute(f"SET memory_limit = '{peer.memory_mib()}MiB'; SET checkpoint_threshold = '20GiB'")
        self.run("CREATE TABLE target AS FROM batch", peer.SCHEMA.empty_table())

    def run(self, statement: str, rows: pa.Table) -> None:
        self.connection.register("batch", rows).execute(statement)

    def load(self, rows: pa.Table) -> None:
        self.run("INSERT INTO target FROM batch", rows)

    def loaded(self) -> None:
        self.connection.execute("CHECKPOINT")

    def write(self, rows: pa.Table) -> None:
        columns = ", ".join(f"{name} = batch.{name}" for name in peer.SCHEMA.names[1:])
        actions = f"WHEN MATCHED THEN UPDATE SET {columns} WHEN NOT MATCHED THEN INSERT"
        self.run(f"MERGE INTO target USING batch USING (id) {actions}", rows)

    def scan(self) -> Iterable[pa.RecordBatch]:
        yield from self.connection.execute("FROM target").to_arrow_reader()


if __name__ == "__main__":
    peer.serve(DuckDB)
