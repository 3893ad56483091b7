"""Spark, as `frazil connect spark` sets it up."""

import datetime
import os
import shlex
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession, types

import protocol
import values

# These only fit Spark to a small machine and keep it on loopback.
LOCAL = {
    "spark.master": "local[2]",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "2g",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m",
    "spark.sql.shuffle.partitions": "2",
    "spark.log.level": "ERROR",
}


def installed(package: str) -> str:
    _, artifact, version = package.split(":")
    return str(Path(os.environ["FRAZIL_TEST_ENGINES"], "jars", f"{artifact}-{version}.jar").resolve(strict=True))


def options(command: str) -> dict[str, str]:
    """Gives the configuration of a spark-sql command line, with the installed jar for each package that it names."""
    program, *words = shlex.split(command.replace("\\\n", ""), comments=True)
    if program != "spark-sql":
        raise ValueError(f"not a spark-sql command: {command}")
    configuration = {}
    for flag, value in zip(words[::2], words[1::2], strict=True):
        if flag == "--conf":
            key, _, setting = value.partition("=")
            configuration[key] = setting
        elif flag == "--packages":
            configuration["spark.jars"] = ",".join(map(installed, value.split(",")))
        else:
            raise ValueError(f"unknown option {flag}")
    return configuration


def quote(name: str) -> str:
    return f"`{name}`"


def spell(value: Any, kind: types.DataType) -> Any:
    """Spells a collected value as Frazil does."""
    if value is None:
        return None
    match kind:
        case types.StructType():
            return {field.name: spell(part, field.dataType) for field, part in zip(kind, value, strict=True)}
        case types.ArrayType():
            return [spell(element, kind.elementType) for element in value]
        case types.MapType():
            entries = [(spell(key, kind.keyType), spell(item, kind.valueType)) for key, item in value.items()]
            return values.spell_map(entries, nested_keys=isinstance(kind.keyType, types.StructType))
        case types.TimestampType():  # collected without a zone, in the process's own, which is UTC
            return values.spell_primitive(value.replace(tzinfo=datetime.UTC))
    return values.spell_primitive(value)


class Spark:
    def __init__(self) -> None:
        self.root: SparkSession | None = None

    def connect(self, settings: str) -> None:
        configuration = options(settings)
        if self.root is None:
            self.root = SparkSession.builder.config(map={**LOCAL, **configuration}).getOrCreate()
        # Catalogs belong to a session, so one JVM serves each test's server in turn.
        self.session = self.root.newSession()
        for key, setting in configuration.items():
            if key.startswith("spark.sql.catalog."):
                self.session.conf.set(key, setting)

    def sql(self, statement: str) -> values.Rows:
        result = self.session.sql(statement)
        # toArrow would refuse a null struct that has a required field.
        return [spell(row, result.schema) for row in result.collect()]

    def scan(self, table: list[str], where: values.Filter | None) -> values.Rows:
        query = "SELECT * FROM " + ".".join(map(quote, table))
        if where is None:
            return self.sql(query)
        condition = f"{quote(where['column'])} {where['op']}"
        if where["op"] != "IS NULL":
            # A constant of the column's own type is what Spark pushes down to Iceberg.
            kind = self.session.sql(query).schema[where["column"]].dataType.simpleString()
            operand = values.operand(where)
            text = str(where["value"]).replace("\\", "\\\\").replace("'", "\\'")
            condition += f" X'{operand.hex()}'" if isinstance(operand, bytes) else f" CAST('{text}' AS {kind})"
        return self.sql(f"{query} WHERE {condition}")


if __name__ == "__main__":
    protocol.serve(Spark())
