"""The pages and Dagster's UI, in headless Chromium."""

import re
import shutil
import subprocess

import pandas as pd
import pytest
from playwright.sync_api import expect

from fish_assets.grounds.simulate import FIRST_YEAR
from fish_assets.overview.sections import SECTION_VALUES
from fish_assets.report.page import render_page
from tests.helpers import write


def opened(browser, file):
    """The page, once it has loaded with no error and no request beyond itself."""
    page, faults = browser.new_page(viewport={"width": 1200, "height": 900}, offline=True), []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
    page.goto(file.as_uri())
    expect(page.locator(".figure:not(:has(.main-svg))")).to_have_count(0)
    assert not faults
    return page


@pytest.fixture(scope="module")
def report(browser, demo):
    return opened(browser, demo[1].results / "report.html")


def test_the_overview_answers_for_every_system_and_accounts_for_every_input(report):
    assert report.locator(".cards article").count() == len(SECTION_VALUES)
    assert all(re.search(r"\d", text) for text in report.locator(".cards .answer").all_inner_texts())
    assert "years ago" in report.locator(".cards time").last.inner_text()
    inputs = {row.split("\t")[0]: row.split("\t")[1:] for row in report.locator("#overview tr").all_inner_texts()}
    assert inputs["Fish measurements"][:4] == ["2", "2,714", "0", "2023-08"]
    assert (
        inputs["Sea surface temperature"][3] == f"{FIRST_YEAR}-01"
        and inputs["Sea surface salinity"][3] == "a typical year"
    )
    assert not re.search(r"SIM\d|\b(None|nan|NaN|undefined)\b", report.inner_text("main"))


def test_a_maps_slider_changes_the_month_whose_values_show_on_hover(report, demo):
    forecast, figure = pd.read_csv(demo[1].results / "grounds/forecast.csv"), report.locator("#grounds .figure").first
    cell = forecast.query("lat == -22.5 and lon == -177.5").sort_values("month")
    for stop, share in ((0, 0.01), (-1, 0.99)):
        rail = figure.locator(".slider-rail-touch-rect")
        rail.click(position={"x": share * rail.bounding_box()["width"], "y": 10}, force=True)
        expect(figure.locator(".slider-label").first).to_have_text(cell["month"].iloc[stop])
        x, y = figure.evaluate("({_fullLayout: axes}) => [axes.xaxis.l2p(182.5), axes.yaxis.l2p(-22.5)]")
        figure.locator(".nsewdrag").hover(position={"x": x, "y": y}, force=True)
        high = f"high {cell['p_high'].iloc[stop]:.0%}"
        expect(figure.locator(".hovertext")).to_contain_text(re.compile(f"22.5°S 177.5°W.*{high}"))


@pytest.mark.parametrize("name", ["voyages/voyages.html", "voyages/cases.html", "voyages/vessel_SIM002.html"])
def test_the_pages_that_name_vessels_show_them(browser, demo, name):
    page = opened(browser, demo[1].results / name)
    assert "SIM0" in page.inner_text("main")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")


def test_chinese_text_has_glyphs_of_its_own(browser, tmp_path):
    if not shutil.which("fc-list") or not subprocess.check_output(["fc-list", ":lang=zh"]):
        pytest.skip("no Chinese font is installed")
    pictures = set()
    for name in ("福建渔业", "浙江拖网"):  # without a font, or in another encoding, the title would not be these
        title = opened(browser, write(tmp_path / "report.html", render_page(name, False, {}))).locator("h1")
        assert title.inner_text() == name
        pictures.add(title.screenshot())
    assert len(pictures) == 2
