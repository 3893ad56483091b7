"""pyarrow, as a program that exchanges Arrow streams with the HTTP API uses it."""

import base64

import pyarrow as pa

import protocol
import values


class PyArrow:
    def read(self, stream: str) -> values.Rows:
        """Gives the rows of a stream, which is in base64."""
        table = pa.ipc.open_stream(base64.b64decode(stream)).read_all()
        table.validate(full=True)
        return values.rows(table)

    def write(self, types: dict[str, str], rows: values.Rows, compression: str) -> str:
        """Gives a stream, in base64, of rows cast to the named Arrow types. Each row is a batch of its own."""
        batches = [pa.record_batch({name: column(row.get(name), kind) for name, kind in types.items()}) for row in rows]
        sink = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression=None if compression == "none" else compression)
        with pa.ipc.new_stream(sink, batches[0].schema, options=options) as writer:
            for batch in batches:
                writer.write_batch(batch)
        return base64.b64encode(sink.getvalue()).decode()


def column(value: object, kind: str) -> pa.Array:
    match kind:
        case "dictionary":  # a pandas category; as each batch has its own, the stream replaces its dictionary
            return pa.array([value], pa.dictionary(pa.int8(), pa.string()))
        case "timestamp[ns, tz]":
            return pa.array([value]).cast(pa.timestamp("ns", "Europe/Berlin"))
        case "large_list":
            return pa.array([value], pa.large_list(pa.int32()))
    return pa.array([value]).cast(pa.type_for_alias(kind))


if __name__ == "__main__":
    protocol.serve(PyArrow())
