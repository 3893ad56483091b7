"""Trino, as `frazil connect trino` sets it up. It reads a catalog's file only when it starts, so it connects once."""

import atexit
import datetime
import os
import socket
import subprocess
import time
from pathlib import Path
from typing import Any

import requests

import protocol
import values

# These only fit Trino to a small machine and keep it on loopback.
LOCAL = """
node.environment=test
node.bind-ip=127.0.0.1
node.internal-address=127.0.0.1
http-server.http.port={port}
http-server.log.enabled=false
discovery.uri=http://127.0.0.1:{port}
plugin.dir=plugin
catalog.management=dynamic
catalog.config-dir=catalog
"""
JAVA = ["java", "-Xmx2g", "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m", "-XX:+UseG1GC"]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def spell(value: Any, kind: str) -> Any:
    """Spells a value as Frazil does, for the types of the flights table."""
    if value is not None and kind.endswith("with time zone"):
        return values.spell_primitive(datetime.datetime.fromisoformat(value.replace(" UTC", "Z")))
    return value


class Trino:
    def connect(self, settings: str) -> None:
        home, port = Path(os.environ["FRAZIL_TEST_ENGINES"], "trino", "opt", "trino-server"), free_port()
        Path("config.properties").write_text(LOCAL.format(port=port))
        Path("catalog").mkdir()
        Path("catalog", "frazil.properties").write_text(settings)
        # Loading every other connector would take most of the start.
        Path("plugin").mkdir()
        Path("plugin", "iceberg").symlink_to(home / "plugin" / "iceberg")
        command = [*JAVA, "-Dconfig=config.properties", "-cp", f"{home}/lib/*", "io.trino.server.TrinoServer"]
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        atexit.register(server.kill)
        self.url = f"http://127.0.0.1:{port}"
        deadline = time.monotonic() + 270
        while not self.ready():
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Trino did not start:\n{Path('log').read_text()[-2500:]}")
            time.sleep(0.2)

    def ready(self) -> bool:
        try:
            return requests.get(f"{self.url}/v1/info").json()["starting"] is False
        except requests.RequestException:
            return False

    def scan(self, table: list[str], where: None) -> values.Rows:
        return self.sql("SELECT * FROM frazil." + ".".join(f'"{level}"' for level in table))

    def sql(self, statement: str) -> values.Rows:
        headers = {"X-Trino-User": "test", "X-Trino-Client-Capabilities": "PARAMETRIC_DATETIME"}
        answer, rows = requests.post(f"{self.url}/v1/statement", statement, headers=headers).json(), []
        while "error" not in answer:
            for row in answer.get("data", []):
                rows.append({c["name"]: spell(v, c["type"]) for c, v in zip(answer["columns"], row, strict=True)})
            if "nextUri" not in answer:
                return rows
            answer = requests.get(answer["nextUri"], headers=headers).json()
        failure, messages = answer["error"]["failureInfo"], []
        while failure:
            messages.append(failure.get("message", failure["type"]))
            failure = failure.get("cause")
        raise RuntimeError("\n".join(messages))


if __name__ == "__main__":
    protocol.serve(Trino())
