"""The pages and Dagster's UI, in headless Chromium."""

import io
import re
import shutil
import subprocess

import pandas as pd
import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

import fish_assets
from fish_assets.grounds.simulate import FIRST_YEAR
from fish_assets.overview.sections import SECTION_VALUES
from fish_assets.report.page import render_page
from fish_assets.tracks.simulate import NO_FEED_DAY, PORTS
from tests.helpers import write


def opened(browser, file, width=1200):
    """The page, once it has loaded with no error and no request beyond itself."""
    page, faults = browser.new_page(viewport={"width": width, "height": 900}, offline=True, has_touch=width < 600), []
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("http") and faults.append(request.url))
    page.goto(file.as_uri())
    expect(page.locator(".figure:visible:not(:has(.main-svg)), .map:not(:has(canvas))")).to_have_count(0)
    assert not faults
    return page


def unfolded(page):
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    expect(page.locator(".figure:not(:has(.main-svg))")).to_have_count(0)
    return page


@pytest.fixture(scope="module")
def report(browser, demo):
    return opened(browser, demo[1].results / "report.html")


def test_the_overview_answers_for_every_system_and_accounts_for_every_input(report):
    assert report.locator(".cards article").count() == len(SECTION_VALUES)
    assert all(re.search(r"\d", text) for text in report.locator(".cards .answer").all_inner_texts())
    assert "years ago" in report.locator(".cards time").last.inner_text()
    inputs = {row.split("\t")[0]: row.split("\t")[1:] for row in report.locator("#inputs tr").all_inner_texts()}
    assert inputs["Fish measurements"][:4] == ["2", "2,714", "0", "2023-08"]
    assert (
        inputs["Sea surface temperature"][3] == f"{FIRST_YEAR}-01"
        and inputs["Sea surface salinity"][3] == "a typical year"
    )
    text = re.sub(r"\w+\.(csv|html)", "", unfolded(report).inner_text("main"))
    assert not re.search(r"SIM\d|\b(None|nan|NaN|undefined|ALB|auto|\w+_\w+)\b", text)


def test_every_figure_of_the_cards_is_in_a_file_and_every_link_leads_to_one(report, demo):
    results = demo[1].results
    headlines = pd.read_csv(results / "headlines.csv").set_index(["system", "figure"])["value"]
    for system, card in zip(SECTION_VALUES, report.locator(".cards article").all(), strict=True):
        text = " ".join(card.locator(".answer, dd:not(:has(time))").all_inner_texts())
        text = re.sub(r"\d{4}-\d\d(-\d\d)?|[\d.]+°[NSEW]|1,000 hooks|SST.*high catch", "", text)
        for number, decimals, percent in re.findall(r"(\d+(?:,\d{3})*(?:\.(\d+))?)(%?)", text):
            exported = headlines[system].abs() * (100 if percent else 1)
            assert ((exported - float(number.replace(",", ""))).abs() <= 0.5001 * 10 ** -len(decimals)).any(), number

    def table(name):
        return pd.read_csv(results / f"{name}.csv")

    from_the_files = {
        ("effort", "hours shown"): table("effort/effort")["fishing_hours"].sum(),
        ("effort_forecast", "hours on the first day"): table("effort/totals").query("lead == 1")["fishing_hours"].sum(),
        ("voyages", "voyages"): len(table("voyages/voyages")),
        ("voyages", "events"): len(table("voyages/events")),
        ("gear", "listed"): len(table("gear/mismatches")),
        ("grounds", "best rate of ALB"): table("grounds/best_cells")["expected_cpue"][0],
        ("weight", "biomass in kg"): table("weight/samples").groupby("pen")["biomass_kg"].last().sum(),
    }
    assert headlines[list(from_the_files)].to_dict() == pytest.approx(from_the_files, abs=0.01)
    links = report.locator("a:not([href^='#'])").evaluate_all("links => links.map(link => link.getAttribute('href'))")
    assert len(links) > 20 and all((results / link).is_file() for link in links)


def test_a_maps_slider_changes_the_month_whose_values_show_on_hover(report, demo):
    forecast, figure = pd.read_csv(demo[1].results / "grounds/forecast.csv"), report.locator("#grounds .map").first
    cell = forecast.query("lat == -22.5 and lon == -177.5").sort_values("month")
    for stop in (0, len(cell) - 1):
        figure.locator("input").fill(str(stop))
        expect(figure.locator("output")).to_have_text(cell["month"].iloc[stop])
        box = (view := figure.locator(".view").first).bounding_box()
        view.hover(position={"x": box["width"] * (182.5 - 155) / 50, "y": box["height"] * (22.5 - 5) / 30})
        high = f"high {cell['p_high'].iloc[stop]:.0%}"
        expect(figure.locator(".tip").first).to_contain_text(re.compile(f"22.5°S 177.5°W.*{high}", re.DOTALL))


def test_effort_steps_by_day_and_marks_the_day_without_a_feed(report):
    figure = report.locator("#effort .map")
    figure.locator("input").fill(NO_FEED_DAY[-1])
    expect(figure.locator("output")).to_have_text(f"{NO_FEED_DAY}: no feed")
    expect(figure.get_by_text("No feed on this day")).to_have_count(4)


@pytest.mark.parametrize("name", ["report.html", "voyages/cases.html", "voyages/vessel_SIM002.html"])
def test_on_a_phone_nothing_scrolls_sideways_and_maps_are_as_wide_as_the_screen(browser, demo, name):
    page = unfolded(opened(browser, demo[1].results / name, width=390))
    page.wait_for_function("document.documentElement.scrollWidth <= 390", timeout=10_000)
    assert all(view.bounding_box()["width"] > 300 for view in page.locator(".view:visible").all())


def test_on_paper_every_forecast_month_shows_and_no_page_ends_in_a_heading(browser, demo):
    page = opened(browser, demo[1].results / "report.html")
    headings = set(page.locator("h2:visible, h3:visible").all_inner_texts())
    sheets = [sheet.extract_text().strip() for sheet in PdfReader(io.BytesIO(page.pdf(format="A4"))).pages]
    assert len(sheets) > 5 and not {sheet.splitlines()[-1] for sheet in sheets} & headings
    page.emulate_media(media="print")
    months = page.locator("#grounds .panel > b:visible").all_inner_texts()
    assert months == sorted(set(pd.read_csv(demo[1].results / "grounds/forecast.csv")["month"]))


def test_in_chinese_the_report_and_the_officers_pages_have_no_english_left(browser, demo, tmp_path):
    folder = shutil.copytree(demo[1].root.parent, tmp_path / "demo")
    write(folder / "fish.toml", 'language = "zh"\n' + (folder / "fish.toml").read_text(encoding="utf-8"))
    assert not any("model" in name or "trial" in name for name in fish_assets.run(folder))
    names = r"[\w/]+\.(csv|html)|fish-assets.*|Demo( boat)?|Spawning ground|Asia/Shanghai|home_port|" + "|".join(PORTS)
    for name in ("report.html", "voyages/cases.html", "voyages/vessel_SIM002.html"):
        text = unfolded(opened(browser, folder / "store/results" / name)).inner_text("main")
        assert "渔" in text and not re.findall(r"[a-z]{4,}", re.sub(f"{names}|Conv|Boost", "", text))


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
