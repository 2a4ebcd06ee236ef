"""An unchanged rerun of a project, against `import dagster`.

python benchmarks/rerun.py PROJECT STORE [SYSTEM...]
"""

import subprocess
import sys
import time
from statistics import median

ROUNDS = 5


def seconds(*arguments: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - started


def main(project: str, store: str, *systems: str) -> None:
    run = ("-m", "fish_assets", "run", project, *systems, "--store", store)
    print(f"bringing the store up to date: {seconds(*run):.1f} s")
    pairs = [(seconds("-c", "import dagster"), seconds(*run)) for _ in range(ROUNDS)]
    floor, rerun = (median(times) for times in zip(*pairs, strict=True))
    print(f"import dagster {floor:.2f} s, unchanged rerun {rerun:.2f} s, {rerun / floor:.1f} times as long")


if __name__ == "__main__":
    main(*sys.argv[1:])
