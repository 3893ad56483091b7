"""Spark's MERGE into an Iceberg table, merging on read."""

import os
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pyspark
from pyspark.sql import SparkSession

import peer


class Spark(peer.Peer):
    def __init__(self) -> None:
        (jar,) = Path(os.environ["FRAZIL_TEST_PEERS"], "iceberg").glob("iceberg-spark-runtime-*.jar")
        self.version = f"Spark {pyspark.__version__} with Iceberg {jar.stem.rpartition('-')[2]}"
        settings: dict[str, str | int | float | bool | None] = {
            "spark.master": f"local[{peer.CORES}]",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.memory": f"{peer.memory_mib()}m",
            "spark.driver.extraJavaOptions": f"-XX:+UseParallelGC -Djava.io.tmpdir={Path.cwd()}",
            "spark.jars": str(jar),
            "spark.log.level": "ERROR",
            "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
            "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
            "spark.sql.catalog.lake.type": "hadoop",
            "spark.sql.catalog.lake.warehouse": str(Path.cwd() / "lake"),
            "spark.sql.shuffle.partitions": peer.CORES,
            "spark.sql.autoBroadcastJoinThreshold": "128m",
            "spark.ui.enabled": False,
            "spark.ui.showConsoleProgress": False,
        }
        self.session = SparkSession.builder.config(map=settings).getOrCreate()
        self.columns = ", ".join(f"{f.name} {'string' if f.type == pa.string() else 'long'}" for f in peer.SCHEMA)
        properties = "'format-version' = '3', 'write.merge.mode' = 'merge-on-read'"
        self.session.sql(f"CREATE TABLE lake.target ({self.columns}) USING iceberg TBLPROPERTIES ({properties})")

    def run(self, statement: str, rows: pa.Table) -> None:
        # Spark reads a file much faster than it takes rows from Python.
        pq.write_table(rows, "batch.parquet", compression="none", use_dictionary=False)
        self.session.read.schema(self.columns).parquet("batch.parquet").createOrReplaceTempView("batch")
        self.session.sql(statement)

    def load(self, rows: pa.Table) -> None:
        self.run("INSERT INTO lake.target SELECT * FROM batch", rows)

    def write(self, rows: pa.Table) -> None:
        actions = "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
        self.run(f"MERGE INTO lake.target t USING batch s ON t.id = s.id {actions}", rows)

    def scan(self) -> Iterable[pa.RecordBatch]:
        self.session.table("lake.target").write.parquet("scan")
        yield from ds.dataset("scan").to_batches()


if __name__ == "__main__":
    peer.serve(Spark)
