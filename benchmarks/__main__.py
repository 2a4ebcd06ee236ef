"""Every system through the command, a Dagster run and Python, in three sizes, beside a plain script's floor.

python -m benchmarks [SYSTEM...] [small] [usual] [tenfold]      simulated inputs; default: all
python -m benchmarks PROJECT.toml [SYSTEM...]                   the overhead of a real run, and of a rerun
"""

import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.inputs import SIZES, WRITERS, write_project
from benchmarks.timing import dagster_run, seconds_at_work, timed

ROUNDS = 5
LOAD = "from fish_assets.definitions import defs; defs().get_repository_def().load_all_definitions()"
STEP = "import sys; from benchmarks import __main__ as steps; getattr(steps, sys.argv[1])(*sys.argv[2:])"


def write(system: str, size: str, folder: str) -> None:
    write_project(system, SIZES[size], Path(folder))


def call(system: str, warm_up: str, project: str) -> None:
    """As in a notebook, where an earlier call has loaded the libraries."""
    import fish_assets

    with TemporaryDirectory() as scratch:
        fish_assets.run(warm_up, system, store=scratch)
    started = time.perf_counter()
    fish_assets.run(project, system, store=Path(project) / "python")
    print(time.perf_counter() - started)


def against_import(name: str, *arguments: object, **environment: object) -> None:
    pairs = [(timed("-c", "import dagster").seconds, timed(*arguments, **environment).seconds) for _ in range(ROUNDS)]
    floor, ours = map(median, zip(*pairs, strict=True))
    print(f"{name}: {ours:.2f} s, {ours / floor:.1f} times `import dagster`", flush=True)


def simulated(systems: list[str], sizes: list[str], scratch: Path) -> None:
    print("| system | input | floor | command | Dagster run | Python call | at work in the command | peak memory |")
    print("|---" * 8 + "|")
    for system in systems:
        for size in dict.fromkeys(["small", *sizes]):
            timed("-c", STEP, "write", system, size, scratch / system / size)
        for size in sizes:
            project = scratch / system / size
            # First, so that the kernels are compiled before the others are timed.
            python = float(timed("-c", STEP, "call", system, scratch / system / "small", project).printed.split()[-1])
            floor = timed(Path(__file__).with_name("floors.py"), system, project)
            command = timed("-m", "fish_assets", "run", project, system)
            seconds = floor.seconds, command.seconds, dagster_run(system, project, project / "launched"), python
            cells = [f"{one:.1f} s" for one in (*seconds, seconds_at_work(project / "store"))]
            print("|", " | ".join([system, size, *cells, f"{command.gigabytes:.1f} GB"]), "|", flush=True)


def real(project: str, systems: list[str], store: Path) -> None:
    run = ("-m", "fish_assets", "run", project, *systems, "--store", store)
    seconds = timed(*run).seconds
    print(f"run: {seconds:.1f} s, of which {1 - seconds_at_work(store) / seconds:.0%} is overhead", flush=True)
    against_import("an unchanged rerun", *run)
    against_import("loading the definitions", "-c", LOAD, FISH_ASSETS_PROJECT=project, FISH_ASSETS_STORE=store)


def main(words: list[str]) -> None:
    with TemporaryDirectory() as scratch:
        if words and words[0].endswith(".toml"):
            real(words[0], words[1:], Path(scratch))
        elif set(words) - {*WRITERS, *SIZES}:
            sys.exit(__doc__)
        else:
            systems, sizes = ([one for one in known if one in words] or list(known) for known in (WRITERS, SIZES))
            simulated(systems, sizes, Path(scratch))


if __name__ == "__main__":
    main(sys.argv[1:])
