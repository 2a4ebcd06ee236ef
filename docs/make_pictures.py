"""Take the manual's pictures from the demo's pages: `python docs/make_pictures.py DEMO/store/results`."""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

FOLDER = Path(__file__).with_name("pictures")
PICTURES = {
    "report": ("report.html", "body", 860),
    "grounds": ("report.html", "#grounds", 780),
    "habitat": ("report.html", "#habitat", 960),
    "voyages": ("voyages/voyages.html", "body", 860),
    "cases": ("voyages/cases.html", "body", 700),
    "gear": ("voyages/vessel_SIM002.html", "body", 930),
    "effort": ("report.html", "#effort_forecast", 820),
    "weight": ("report.html", "#weight", 870),
}
"""The page, the element at the picture's top, and the picture's height."""


def main(results: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for name, (file, element, height) in PICTURES.items():
            page.set_viewport_size({"width": 1100, "height": height})
            page.goto((results / file).resolve().as_uri())
            page.locator(element).evaluate("element => element.scrollIntoView()")
            page.wait_for_timeout(1500)
            picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
            picture.quantize(128, Image.Quantize.FASTOCTREE).save(FOLDER / f"{name}.png", optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
