"""ClickHouse, as `frazil connect clickhouse` sets it up. chDB is its engine in a Python package."""

import pyarrow as pa
from chdb import session

import protocol
import values


class ClickHouse:
    def __init__(self) -> None:
        self.session = session.Session()

    def connect(self, settings: str) -> None:
        self.session.query("DROP DATABASE IF EXISTS frazil")
        self.session.query(settings)

    def scan(self, table: list[str], where: None) -> values.Rows:
        stream = self.session.query(f"SELECT * FROM frazil.`{'.'.join(table)}`", "ArrowStream").bytes()
        return values.rows(pa.ipc.open_stream(stream).read_all())


if __name__ == "__main__":
    protocol.serve(ClickHouse())
