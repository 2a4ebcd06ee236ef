import os
import shutil

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from fish_assets.defs.runner import run
from fish_assets.demo import write_demo
from fish_assets.project import load_project
from fish_assets.store import store_for
from tests.helpers import SHARED, SmallProject

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
os.environ.pop("DAGSTER_HOME", None)
# Tests run side by side, and OpenMP's threads would spin against each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
SLOW_FIXTURES = {"demo", "small_template", "shared", "browser", "networks"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes all that need the demo, and each other file stays together."""
    for item in items:
        group = f"{item.path.parent.name}.{item.path.stem}"
        if SLOW_FIXTURES & set(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.slow)
        item.add_marker(pytest.mark.xdist_group("demo" if "demo" in getattr(item, "fixturenames", ()) else group))


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("the real data sets are not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's project and store, after one run. Tests leave it as it is."""
    file = write_demo(tmp_path_factory.mktemp("demo"))
    project, store = load_project(file), store_for(file)
    run(project, store)
    return project, store


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def small_template(tmp_path_factory):
    small = SmallProject(tmp_path_factory.mktemp("small"))
    small.write()
    small.run()
    return small.folder


@pytest.fixture
def small(small_template, tmp_path):
    """A copy of a small grounds project that has run, for a test to change."""
    project = SmallProject(shutil.copytree(small_template, tmp_path / "project"))
    project.run()  # notes where the files are now
    return project
