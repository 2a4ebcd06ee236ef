"""Take the manual's pictures from the demo's pages: `python docs/make_pictures.py DEMO/store/results`."""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

FOLDER = Path(__file__).with_name("pictures")
PICTURES = {
    "report": ("report.html", "body", 700),
    "grounds": ("report.html", "#grounds", 700),
    "habitat": ("report.html", "#habitat", 640),
    "voyages": ("voyages/voyages.html", "body", 700),
    "cases": ("voyages/cases.html", "body", 520),
    "gear": ("voyages/vessel_SIM002.html", "body", 900),
    "effort": ("report.html", "#effort_forecast", 760),
    "weight": ("report.html", "#weight", 900),
}
"""The page, the element, and how many pixels of its top to show."""


def main(results: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 1100, "height": 1000})
        for name, (file, element, height) in PICTURES.items():
            page.goto((results / file).resolve().as_uri())
            page.locator(element).scroll_into_view_if_needed()
            page.wait_for_timeout(1500)
            whole = Image.open(io.BytesIO(page.locator(element).screenshot())).convert("RGB")
            top = whole.crop((0, 0, whole.width, min(height, whole.height)))
            top.quantize(128, Image.Quantize.FASTOCTREE).save(FOLDER / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
