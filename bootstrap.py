"""Set up .venv beside this file if need be, then run the tests or any fish-assets command in it.

python bootstrap.py demo
python bootstrap.py test [pytest options]
python bootstrap.py quick [pytest options]
"""

import hashlib
import os
import platform
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def set_up(extras: str = "") -> None:
    constraints = ROOT / "constraints.txt"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + constraints.read_bytes()).hexdigest()
    stamp = ENVIRONMENT / f"installed{extras}.sha256"
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing into {ENVIRONMENT}. The first time, this takes a few minutes.", flush=True)
    # A first set-up that was interrupted may have left a Python without pip.
    if not PYTHON.exists() or subprocess.run([PYTHON, "-m", "pip", "--version"], capture_output=True).returncode:
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    install = [
        "-m",
        "pip",
        "install",
        "--quiet",
        "--constraint",
        constraints.name,
        "--editable",
        f".[{extras}]" if extras else ".",
    ]
    if subprocess.call([PYTHON, *install], cwd=ROOT):
        sys.exit("The installation failed; see pip's message above.")
    stamp.write_text(wanted)


def main(arguments: list[str]) -> int:
    if not (3, 11) <= sys.version_info[:2] <= (3, 14):
        sys.exit("fish-assets needs Python 3.11 to 3.14.")
    if sys.platform == "darwin" and platform.machine() != "arm64":
        sys.exit("TensorFlow has no build for Intel Macs. On Apple silicon, use a Python that is built for arm64.")
    if arguments[:1] == ["quick"]:
        arguments = ["test", "-m", "not slow", *arguments[1:]]
    set_up("dev" if arguments[:1] == ["test"] else "comparisons" if "--models" in arguments else "")
    if arguments[:1] == ["test"]:
        return subprocess.call([PYTHON, "-m", "pytest", *arguments[1:]], cwd=ROOT)
    return subprocess.call([PYTHON, "-m", "fish_assets", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
