import hashlib
import json
import shutil

from typer.testing import CliRunner

from fish_assets.cli.main import app
from tests.helpers import plain_catch


def lineage(project, *arguments):
    result = CliRunner().invoke(app, ["lineage", str(project), *arguments], catch_exceptions=False)
    return result.exit_code, result.stdout


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_an_issued_forecast_is_traced_to_its_files_even_after_a_revision(small):
    file, [(issue, issued)] = small.folder / "catch/all.csv", small.store.records("ground_forecast").items()
    first = sha256(file)
    status, tree = lineage(small.file, "ground_forecast", "--verify")
    assert status == 0 and "Verified" in tree and first in tree and sha256(small.folder / "sst.nc") in tree
    assert all(text in tree for text in (f"ground_model {issue}", issued.run_id, "catch_delay_months", "checks passed"))

    catch = plain_catch()
    small.save_catch(
        catch.assign(catch_n=catch["catch_n"].mask(catch["month"] == "2018-03", catch["catch_n"][::-1].values))
    )
    small.run()
    assert f"--version {issued.version}" in lineage(small.file, "ground_forecast")[1]
    status, text = lineage(small.file, "ground_forecast", issue, "--version", issued.version, "--json", "--verify")
    found = json.loads(text)
    [sets] = (record for record in found["records"] if record["asset"] == "catch_sets")
    assert list(sets["sources"].values()) == [first] != [sha256(file)] and not found["unrecorded"]
    assert all(
        record["object_present"] for record in found["records"] if record["asset"] in ("ground_model", "raw_catch")
    )


def test_verify_names_what_was_changed_or_lost(small):
    shutil.rmtree(small.store.root / "assets")  # so that the records name this copy's files
    small.run()
    model = small.store.path(small.store.records("ground_model").popitem()[1])
    (model / "model.json").write_text("{}")
    (small.folder / "sst.nc").unlink()
    shutil.rmtree(small.store.path(small.store.records("cpue")["2019-02"]))
    (small.store.results / "grounds/scores.csv").write_text("edited")
    status, text = lineage(small.file, "grounds_results", "--verify")
    findings = [line for line in text.splitlines() if line.startswith(("changed", "lost"))]
    expected = [f"changed: {model / 'model.json'}", f"lost: {(small.folder / 'sst.nc').resolve()}"]
    assert status == 1 and len(findings) == 4 and set(expected) < set(findings)
    assert "scores.csv" in text.split("\nchanged:", 1)[1] and "lost: the record of cpue 2019-02" in text


def test_the_lineage_of_every_system_is_complete(demo):
    found = json.loads(lineage(demo[1].root.parent, "report", "--json", "--verify")[1])
    sources = {path for record in found["records"] for path in record["sources"]}
    assert not found["findings"] and sources == {
        str(path.resolve())
        for path in (demo[1].root.parent / "simulated").glob("**/*.*")
        if ".zarr" not in str(path.parent) and not path.name.endswith(".json")
    }
