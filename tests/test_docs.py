import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import get_args

import pandas as pd
import pytest
import typer

from docs import make_tables
from fish_assets.cli.main import app
from fish_assets.project import Project, load_project
from fish_assets.settings import Settings
from tests.helpers import plain_catch, write

DOCS = Path(make_tables.__file__).parent
PAGES = {page: page.read_text(encoding="utf-8") for page in [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]}


def blocks(language):
    return [block for text in PAGES.values() for block in re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)]


def commands(texts):
    """The arguments of each `fish-assets` command in some shell lines or prose."""
    return [shlex.split(line) for text in texts for line in re.findall(r"(?:^|`)fish-assets (\w[^`#\n]*)", text, re.M)]


def test_the_page_of_tables_is_current():
    assert make_tables.PAGE.read_text(encoding="utf-8") == make_tables.page()


def setting_names(table):
    for name, field in table.model_fields.items():
        inner = [
            kind
            for kind in (field.annotation, *get_args(field.annotation))
            if isinstance(kind, type) and issubclass(kind, Settings)
        ]
        yield from setting_names(inner[0]) if inner else [name]


def test_every_setting_is_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in DOCS.glob("*.md"))
    assert not {name for name in setting_names(Project) if not re.search(rf"{name}]*`", manual)}


def test_links_lead_somewhere():
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / file).resolve() if file else page
            assert target.exists(), (page.name, file)
            titles = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.M)
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in titles]


def test_every_command_and_option_that_is_named_exists():
    known = typer.main.get_command(app).commands
    named = commands([*blocks("sh"), *(code for text in PAGES.values() for code in re.findall(r"`.+?`", text))])
    for name, *words in named:
        options = {option for parameter in known[name].params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= options
    assert len(named) > 15 and all(f"`{name} " in PAGES[DOCS / "project.md"] for name in known)


@pytest.mark.parametrize("block", blocks("toml"))
def test_the_project_files_load(block, tmp_path):
    sources = "" if {"fish", "tracks"} & tomllib.loads(block).keys() else '[tracks]\nfiles = "tracks"\n'
    assert load_project(write(tmp_path / "fish.toml", sources + block)).model_fields_set


def test_the_commands_and_the_python_run_as_printed(demo, tmp_path, monkeypatch):
    """All but `ui` and the cluster's, which have tests of their own."""
    shutil.copytree(demo[1].root.parent, tmp_path / "demo")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tuna/data/catch").mkdir(parents=True)
    for place in ("my_catch.xlsx", "tuna/data/catch/my_catch.xlsx"):
        plain_catch("2012-01", "2016-12").to_excel(place, index=False)
    for words in commands(blocks("sh")):
        if words[0] != "ui" and "PROJECT" not in words:
            quick = ["--models", "auto"] * (words[0] == "run")
            subprocess.run([sys.executable, "-m", "fish_assets", *words, *quick], check=True)
    assert (tmp_path / "tuna/store/results/report.html").exists()
    made = {}
    for block in blocks("python"):
        if "import" in block:
            exec(block, made)
    assert made["gears"]["predicted"].to_list() == pd.read_csv("gears.csv")["predicted"].tolist()
    weights = pd.read_csv("weighed.csv")["predicted_weight_g"]
    assert made["rows"]["predicted_weight_g"].to_list() == pytest.approx(weights.tolist())
    assert made["fish"].height == 314 and made["rejects"].is_empty() and made["hours"].sum() > 0
