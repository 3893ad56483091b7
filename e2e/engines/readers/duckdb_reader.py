"""DuckDB, as `frazil connect duckdb` sets it up."""

import importlib.resources

import duckdb

import protocol
import values


def quote(name: str) -> str:
    return f'"{name}"'


def load(extension: str) -> str:
    """Gives the statement that loads an extension from its Python package."""
    folder = importlib.resources.files(f"duckdb_extension_{extension}") / "extensions" / f"v{duckdb.__version__}"
    return f"LOAD '{folder}/{extension}.duckdb_extension';"


class DuckDB:
    def connect(self, settings: str) -> None:
        self.connection = duckdb.connect(config={"autoinstall_known_extensions": False})
        # INSTALL would download the extension and the two that it needs.
        installed = "".join(map(load, ["avro", "httpfs", "iceberg"]))
        self.connection.execute(settings.replace("INSTALL iceberg;", installed))

    def sql(self, statement: str, *parameters: object) -> values.Rows:
        return values.rows(self.connection.execute(statement, parameters).to_arrow_table())

    def scan(self, table: list[str], where: values.Filter | None) -> values.Rows:
        query = "SELECT * FROM frazil." + ".".join(map(quote, table))
        if where is None:
            return self.sql(query)
        condition = f"{quote(where['column'])} {where['op']}"
        if where["op"] == "IS NULL":
            return self.sql(f"{query} WHERE {condition}")
        # A constant of the column's own type is what DuckDB prunes files with.
        kind = next(c["column_type"] for c in self.sql(f"DESCRIBE {query}") if c["column_name"] == where["column"])
        operand = values.operand(where)
        # DuckDB would bind Python's NaN as a null.
        parameter = operand if isinstance(operand, bytes) else str(where["value"])
        return self.sql(f"{query} WHERE {condition} CAST(? AS {kind})", parameter)


if __name__ == "__main__":
    protocol.serve(DuckDB())
