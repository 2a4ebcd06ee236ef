"""A whole cluster on loopback: PostgreSQL, Redis, SeaweedFS as the bucket, and workers. It stops what it starts.

python cluster/local.py COMMAND...      runs the command with the cluster's environment, and the bucket s3://fish

The programs must be on PATH, or in .services/bin, where .ci/run installs them.
"""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

HERE = Path(__file__).resolve().parent
PATH = os.pathsep.join([str(Path(sys.executable).parent), str(HERE.parent / ".services" / "bin"), os.environ["PATH"]])
PROGRAMS = ("initdb", "postgres", "redis-server", "weed")
LOOPBACK, BUCKET = "127.0.0.1", "s3://fish"


def missing_programs() -> list[str]:
    return [name for name in PROGRAMS if not shutil.which(name, path=PATH)]


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for _ in range(count)]


class Cluster:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder, self._stack, self.password = folder, stack, secrets.token_hex(12)
        self.ports = dict(zip(("database", "broker", "s3"), ports := _free_ports(10), strict=False))
        self._spare = ports[3:]
        self.environment = {
            "PATH": PATH,
            "DAGSTER_HOME": str(folder / "dagster"),
            "FISH_ASSETS_DATABASE": f"postgresql+psycopg2://fish:{self.password}@{LOOPBACK}:{self.ports['database']}/postgres",
            "FISH_ASSETS_BROKER": f"redis://:{self.password}@{LOOPBACK}:{self.ports['broker']}/0",
            "FISH_ASSETS_CACHE": str(folder / "cache"),
            "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{self.ports['s3']}",
            "AWS_ACCESS_KEY_ID": "fish",
            "AWS_SECRET_ACCESS_KEY": self.password,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def start(
        self, name: str, *command: object, environment: dict[str, str] | None = None, **options: Any
    ) -> subprocess.Popen:
        with (self.folder / f"{name}.log").open("wb") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                env=os.environ | self.environment | (environment or {}),
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )
        self._stack.callback(self.stop, process, signal.SIGQUIT if name == "postgres" else signal.SIGKILL)
        return process

    @staticmethod
    def stop(process: subprocess.Popen, how: int = signal.SIGKILL) -> None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, how)
        process.wait()

    def wait_for(self, name: str, is_ready: Callable[[], object]) -> None:
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            with suppress(Exception):
                if is_ready():
                    return
            time.sleep(0.25)
        raise RuntimeError(f"{name} did not start:\n{(self.folder / f'{name}.log').read_text()[-2000:]}")

    def bucket(self) -> Any:
        import s3fs

        address = self.environment["AWS_ENDPOINT_URL"]
        return s3fs.S3FileSystem(key="fish", secret=self.password, endpoint_url=address, use_listings_cache=False)

    def start_services(self) -> None:
        import psycopg2

        (data := self.folder / "postgres").mkdir()
        (data.parent / "password").write_text(self.password)
        owner = {"user": "nobody"} if os.geteuid() == 0 else {}  # PostgreSQL refuses to run as root
        if owner:
            self.folder.chmod(0o711)
            shutil.chown(data, **owner)
        self.start(
            "initdb",
            "initdb",
            "-D",
            data,
            "-U",
            "fish",
            "--pwfile",
            "password",
            "-A",
            "scram-sha-256",
            "-E",
            "UTF8",
            "-N",
            **owner,
        ).wait()
        self.start("postgres", "postgres", "-D", data, "-h", LOOPBACK, "-p", self.ports["database"], "-k", "", **owner)

        (self.folder / "redis.conf").write_text(
            f'bind {LOOPBACK}\nport {self.ports["broker"]}\nsave ""\nrequirepass {self.password}\n'
        )
        self.start("redis", "redis-server", "redis.conf")

        login = {
            "name": "fish",
            "credentials": [{"accessKey": "fish", "secretKey": self.password}],
            "actions": ["Admin"],
        }
        (self.folder / "s3.json").write_text(json.dumps({"identities": [login]}))
        (self.folder / "weed").mkdir()
        parts = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
        ports = [f"-{name}={port}" for name, port in zip([*parts, "s3.port.grpc"], self._spare, strict=True)]
        s3 = ["-s3", f"-s3.port={self.ports['s3']}", "-s3.port.iceberg=0", "-s3.config=s3.json"]
        sizes = ["-master.volumeSizeLimitMB=1024", "-volume.max=50", "-master.telemetry=false"]
        self.start(
            "weed", "weed", "server", "-dir=weed", f"-ip={LOOPBACK}", f"-ip.bind={LOOPBACK}", *ports, *s3, *sizes
        )

        self.wait_for(
            "postgres",
            lambda: psycopg2.connect(self.environment["FISH_ASSETS_DATABASE"].replace("+psycopg2", "")).close() or True,
        )
        (self.folder / "dagster").mkdir()
        shutil.copy(HERE / "dagster.yaml", self.folder / "dagster")
        self.start("tables", "dagster", "instance", "info").wait()  # creates them, which workers would race to do
        self.wait_for("redis", lambda: "Ready to accept" in (self.folder / "redis.log").read_text())
        self.wait_for("weed", lambda: socket.create_connection((LOOPBACK, self.ports["s3"])).close() or True)
        self.wait_for(
            "weed",
            lambda: self.bucket().mkdirs(BUCKET, exist_ok=True) or self.bucket().pipe(f"{BUCKET}/ready", b"1") or True,
        )

    def start_worker(self, name: str, queues: str = "dagster,gpu", core: int | None = None) -> subprocess.Popen:
        """With a cache of its own, as on another machine."""
        pinned = [] if core is None else ["taskset", "-c", core]
        options = ["-n", f"{name}@local", "-Q", queues, "-c", 1, "-l", "INFO", "--without-mingle", "--without-gossip"]
        own = {"FISH_ASSETS_CACHE": str(self.folder / f"cache-{name}")}
        worker = self.start(name, *pinned, "celery", "-A", "fish_assets.worker", "worker", *options, environment=own)
        self.wait_for(name, lambda: "ready." in (self.folder / f"{name}.log").read_text())
        return worker


@contextmanager
def services() -> Iterator[Cluster]:
    if missing := missing_programs():
        sys.exit(f"Install {', '.join(missing)} first.")
    with TemporaryDirectory() as folder, ExitStack() as stack:
        (cluster := Cluster(Path(folder), stack)).start_services()
        yield cluster


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    with services() as running:
        for worker in ("one", "two"):
            running.start_worker(worker)
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | running.environment))
