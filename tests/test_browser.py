"""The pages and Dagster's UI, in headless Chromium."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import urllib.request

import pandas as pd
import pytest
from playwright.sync_api import expect
from tenacity import retry, stop_after_delay, wait_fixed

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
    assert "years ago" in report.locator(".cards time").first.inner_text()
    inputs = {row.split("\t")[0]: row.split("\t")[1:] for row in report.locator("#overview tr").all_inner_texts()}
    assert inputs["Fish measurements"][:4] == ["2", "2,714", "0", "2023-08"]
    assert inputs["Sea surface temperature"][3] == "2018-01" and inputs["Sea surface salinity"][3] == "a typical year"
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


@pytest.mark.parametrize("name", ["voyages/voyages.html", "gear/mismatches.html"])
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


def test_the_ui_shows_the_assets_their_partitions_checks_and_automation(browser, demo, tmp_path):
    folder = shutil.copytree(demo[1].root.parent, tmp_path / "demo")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "fish_assets", "ui", folder, "--port", str(port)]
    with subprocess.Popen(command, start_new_session=True) as server:
        try:
            address = f"http://127.0.0.1:{port}"
            retry(stop=stop_after_delay(180), wait=wait_fixed(1))(urllib.request.urlopen)(f"{address}/server_info")
            page = browser.new_page(viewport={"width": 1500, "height": 1000})
            page.route(lambda url: not url.startswith(address), lambda route: route.abort())
            for path, texts in {
                "assets/cpue?view=partitions&partition=2021-06": ["2021-06", "Materialized"],
                "assets/cpue?view=checks": ["valid", "plausible"],
                "assets/ground_forecast": ["p_high"],
                "automation": ["new_or_revised_files"],
            }.items():
                page.goto(f"{address}/{path}")
                for text in texts:
                    expect(page.get_by_text(text).first).to_be_attached(timeout=90_000)
        finally:
            os.killpg(server.pid, signal.SIGINT)
