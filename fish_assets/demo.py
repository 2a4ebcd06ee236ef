"""The demo: simulated inputs in the providers' own file formats, with structure planted in them."""

from pathlib import Path

from fish_assets.errors import UserError
from fish_assets.settings import PROJECT_FILE

HEADER = """\
# Simulated data, written by `fish-assets demo`. Its scores say nothing about accuracy on real data.
name = "Demo"
simulated = true
timezone = "Asia/Shanghai"
"""


def write_demo(folder: Path, seed: int = 0) -> Path:
    """Write the inputs and the project file, unless they are there already, and return the project file."""
    from fish_assets.grounds.simulate import write_longline
    from fish_assets.tracks.simulate import write_fleet
    from fish_assets.weight.simulate import write_farm

    file = folder.absolute() / PROJECT_FILE
    if file.exists():
        if not file.read_bytes().startswith(HEADER[:40].encode()):
            raise UserError(f"{file} is a project of your own. Give the demo another folder.")
        return file
    inputs = folder / "simulated"
    inputs.mkdir(parents=True, exist_ok=True)
    tables = [write(inputs, seed) for write in (write_longline, write_fleet, write_farm)]
    file.write_text("\n".join([HEADER, *tables]), encoding="utf-8")
    return file
