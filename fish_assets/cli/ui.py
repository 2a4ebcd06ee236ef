"""`fish-assets ui`."""

import os
import socket
import sys
from pathlib import Path

from fish_assets.definitions import PROJECT_VARIABLE, STORE_VARIABLE, build_definitions
from fish_assets.defs.instance import dagster_home, open_instance
from fish_assets.defs.partitions import offer_partitions
from fish_assets.engine.scope import Scope
from fish_assets.errors import UserError
from fish_assets.project import load_project
from fish_assets.quality.expectations import expectation_of
from fish_assets.settings import project_file
from fish_assets.store import store_for
from fish_assets.systems import assets_for

LOOPBACK = "127.0.0.1"


def dagster_dev_command(path: Path, store_place: Path | str | None, port: int) -> tuple[list[str], dict[str, str]]:
    """The command and its environment. Mistakes are caught here, where they get a plain message."""
    store = store_for(path, store_place)
    build_definitions(project := load_project(path), store)
    for check in project.checks:
        expectation_of(check)
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        raise UserError(f"Port {port} is in use. Choose another with --port.") from None
    with open_instance(store) as instance:  # creates the databases, which the server and daemon would race to do
        offer_partitions(assets_for(project), Scope(project, store), instance)
    target = ["--module-name", "fish_assets.definitions", "--attribute", "defs"]
    address = ["--host", LOOPBACK, "--port", str(port)]
    quiet = ["--log-level", "error", "--code-server-log-level", "error"]
    environment = os.environ | {
        PROJECT_VARIABLE: str(project_file(path)),
        STORE_VARIABLE: str(store),
        "DAGSTER_HOME": str(dagster_home(store)),
        "PYTHONWARNINGS": "ignore",
    }
    return [sys.executable, "-m", "dagster", "dev", *target, *address, *quiet], environment
