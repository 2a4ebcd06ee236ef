import io
import subprocess
import sys
from contextlib import redirect_stdout

import pandas as pd
import pytest

from fish_assets.cli.main import main
from fish_assets.project import load_project
from tests.helpers import write


@pytest.fixture
def command(monkeypatch, tmp_path):
    """Runs the command in `tmp_path`, and returns its exit status or message, and what it printed."""

    def run(*arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["fish-assets", *map(str, arguments)])
        # Not capsys: once TensorFlow is loaded, its logging closes the stderr that capsys would swap out.
        with redirect_stdout(io.TextIOWrapper(io.BytesIO())) as printed, pytest.raises(SystemExit) as ended:
            main()
        printed.seek(0)
        return ended.value.code, printed.read()

    return run


def test_init_writes_a_valid_project_and_never_overwrites(command, tmp_path):
    assert command("init", "new")[0] == 0
    file = tmp_path / "new/fish.toml"
    assert load_project(file).grounds.box.west == 110
    assert "already exists" in command("init", "new")[0]
    assert "project of your own" in command("demo", "new")[0]
    lines = file.read_text().splitlines()
    file.write_text(
        "\n".join(line[2:] if line[2:3] == "[" or (" = " in line[:22] and line[0] == "#") else line for line in lines)
    )
    assert load_project(file).ocean.sst.variable == "thetao"


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("[catch]\nfiels = []", [], "catch: unknown key 'fiels'. Did you mean 'files'?"),
        ("[ground]", [], "Did you mean 'grounds'?"),
        ("[grounds]", [], "need a [catch] table"),
        ('[catch]\nfiles = ["C:\\Users\\x"]', [], "Write paths with /"),
        ('timezone = "Shanghai"', [], "such as 'Asia/Shanghai'"),
        ('[catch]\nfiles = "a.csv"\n[grounds]\nstart = "2015-13"', [], "grounds.start: month must be in 1..12"),
        ('[catch]\nfiles = "a.csv"\n[grounds]', [], "No input file matches"),
        ('[catch]\nfiles = "a.csv"\n[grounds]', ["gruonds"], "Did you mean 'grounds'?"),
        ('[catch]\nfiles = "a.csv"\n[grounds]', ["--models", "xgb"], "no model 'xgb'"),
        ('[catch]\nfiles = "a.csv"\n[grounds]', ["--from", "March"], "--from: 'March' is not a month"),
        ("", [], "sets up no system"),
    ],
)
def test_a_mistake_gets_one_message(command, tmp_path, text, arguments, message):
    assert message in command("run", write(tmp_path / "fish.toml", text), *arguments)[0]


def test_inspect_explains_and_writes_the_accepted_rows(command, tmp_path):
    path = write(tmp_path / "log.csv", "date,lat,lon,Effort,catch_n\n03/04/2021,-11,190,1000,7\nsoon,0,0,1,1\n")
    status, printed = command(
        "inspect", "catch", path, "--set", "columns.hooks=Effort", "--set", "date_order=dmy", "--out", "out.csv"
    )
    assert status == 0
    assert "effort is column 'Effort'" in printed and "1 rejected: unreadable month (row 3)" in printed
    assert pd.read_csv(tmp_path / "out.csv").iloc[0, :6].tolist() == ["2021-04", -12.5, -167.5, "ALB", 1000, 7]
    assert "effort_unit" in command("inspect", "catch", path, "--out", "out.csv")[0]
    assert len(pd.read_csv(tmp_path / "out.csv")) == 1
    assert "the input file" in command("inspect", "catch", path, "--out", path)[0]


def test_a_failed_check_prints_no_traceback_and_no_framework_log(small):
    write(small.folder / "catch/all.csv", "month,lat,lon,hooks,catch_n\n")
    ended = subprocess.run([sys.executable, "-m", "fish_assets", "run", small.file], capture_output=True, text=True)
    assert ended.returncode == 1
    assert ended.stderr.splitlines()[1:3] == [
        "Error: catch_files failed its checks: a file has no rows.",
        "all.csv has no rows.",
    ]
    assert len(ended.stderr.splitlines()) == 4


def test_an_unchanged_run_imports_no_heavy_library(small):
    script = f"""
import sys
from fish_assets.cli.main import run
run({str(small.file)!r})
print(sorted({{"tensorflow", "great_expectations", "xgboost", "sklearn"}} & sys.modules.keys()))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert (printed[0], printed[-1]) == ("Everything is up to date.", "[]")
