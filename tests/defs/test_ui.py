"""A real webserver and daemon, used through Chromium from an empty store on. Each test goes on from the one before."""

import os
import re
import signal
import socket
import subprocess
import sys
import time
from dataclasses import dataclass

import dagster as dg
import pandas as pd
import pytest
import requests
from playwright.sync_api import Page, expect
from tenacity import retry, stop_after_delay, wait_fixed

from fish_assets.defs.instance import open_instance
from fish_assets.defs.updates import open_updates
from fish_assets.store.hashing import file_sha256
from tests.helpers import SmallProject, eventually, plain_catch, write

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="stops a process group")]


@dataclass
class Ui:
    project: SmallProject
    page: Page
    address: str
    instance: dg.DagsterInstance

    def open(self, path):
        self.page.goto(f"{self.address}/{path}")

    def ask(self, query):
        reply = requests.post(f"{self.address}/graphql", json={"query": query}, timeout=120).json()
        assert "errors" not in reply, reply
        return reply["data"]

    def nodes(self, fields):
        return {
            node["assetKey"]["path"][0]: node
            for node in self.ask(f"{{assetNodes {{assetKey {{path}} {fields}}}}}")["assetNodes"]
        }

    def is_idle(self):
        is_running = not all(run.is_finished for run in self.instance.get_runs())
        is_filling = any(one.status.value == "REQUESTED" for one in self.instance.get_backfills())
        return not (is_running or is_filling or open_updates(self.project.store))

    def update(self, meanwhile=lambda: None):
        """Launches the job, and gives the runs that followed from it."""
        before = len(self.instance.get_runs())
        self.open("locations/fish_assets.definitions:defs/jobs/update/playground")
        self.page.get_by_role("button", name="Launch Run").click()
        self.page.wait_for_url("**/runs/**")
        self.page.goto("about:blank")
        meanwhile()
        eventually(lambda: len(self.instance.get_runs()) > before and self.is_idle())
        return self.instance.get_runs()[::-1][before + 1 :]

    def assert_all_is_green(self):
        stats = "partitionStats {numMaterialized numPartitions numFailed}"
        checks = "assetChecksOrError {... on AssetChecks {checks {executionForLatestMaterialization {status}}}}"
        for name, node in self.nodes(f"staleStatus partitionKeys {stats} {checks}").items():
            assert node["staleStatus"] == "FRESH", name
            if counts := node["partitionStats"]:
                assert node["partitionKeys"] == list(self.project.store.records(name)), name
                assert counts["numMaterialized"] == counts["numPartitions"] and not counts["numFailed"], name
                keys = str(node["partitionKeys"]).replace("'", '"')
                query = (
                    f'{{assetNodes(assetKeys: [{{path: ["{name}"]}}]) {{staleStatusByPartition(partitions: {keys})}}}}'
                )
                assert set(self.ask(query)["assetNodes"][0]["staleStatusByPartition"]) == {"FRESH"}, name
            else:
                found = [check["executionForLatestMaterialization"] for check in node["assetChecksOrError"]["checks"]]
                assert {one and one["status"] for one in found} == {"SUCCEEDED"}, name


@pytest.fixture(scope="module")
def ui(browser, tmp_path_factory):
    project = SmallProject(tmp_path_factory.mktemp("ui"))
    project.write()
    project.edit('["naive_bayes"]', '["auto"]')
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command, address = (
        [sys.executable, "-m", "fish_assets", "ui", project.folder, "--port", str(port)],
        f"http://127.0.0.1:{port}",
    )
    with subprocess.Popen(command, start_new_session=True) as server:
        try:
            retry(stop=stop_after_delay(180), wait=wait_fixed(1))(requests.get)(f"{address}/server_info")
            page = browser.new_page(viewport={"width": 1500, "height": 1000})
            page.route(lambda url: not url.startswith(address), lambda route: route.abort())
            page.set_default_timeout(90_000)
            expect.set_options(timeout=90_000)
            with open_instance(project.store) as instance:
                yield Ui(project, page, address, instance)
        finally:
            os.killpg(server.pid, signal.SIGINT)


def test_materialize_all_on_an_empty_store_gives_results_and_a_report(ui):
    ui.open("asset-groups")
    ui.page.get_by_role("button", name=re.compile("Materialize all")).click()
    ui.page.get_by_role("button", name=re.compile("Launch backfill")).click()
    while not ui.instance.get_backfills():
        ui.page.wait_for_timeout(200)
    ui.page.goto("about:blank")
    eventually(lambda: ui.instance.get_runs() and ui.is_idle())
    assert all(run.is_success for run in ui.instance.get_runs())
    assert set(ui.project.result("forecast.csv")["issue"]) == {
        max(ui.nodes("partitionKeys")["ground_forecast"]["partitionKeys"])
    }
    assert 'id="grounds"' in (ui.project.store.results / "report.html").read_text(encoding="utf-8")
    ui.assert_all_is_green()


def test_an_auditor_clicks_from_a_forecast_to_its_map_and_a_checksum(ui):
    ui.open("assets/ground_forecast")
    expect(ui.page.get_by_text(file_sha256(ui.project.folder / "catch/all.csv")).first).to_be_attached()
    ui.page.get_by_text("[Show Markdown]").first.click()
    assert (
        ui.page.get_by_role("dialog").locator("img").evaluate("image => image.decode().then(() => image.width)") > 300
    )
    ui.page.get_by_role("button", name="Close").click()
    [model] = ui.project.store.records("ground_model").values()
    inputs = ui.page.locator("tr", has=ui.page.get_by_text("partitions or parts")).first
    expect(inputs).to_contain_text(model.version)
    ui.open(inputs.get_by_role("link", name="ground_model").get_attribute("href").lstrip("/"))
    expect(ui.page.get_by_text("validation_rows").first).to_be_attached()
    ui.open("assets/report")
    expect(ui.page.get_by_text(str(ui.project.store.results / "report.html")).first).to_be_attached()


def test_a_refused_file_shows_why_and_once_it_is_gone_all_is_green_again(ui):
    bad = write(ui.project.folder / "catch/bad.csv", "month,lat,lon,hooks,catch_n\n2020-01,-12,171,many,5\n")
    assert [(run.job_name, run.is_success) for run in ui.update()] == [
        ("make_catch_files", False),
        ("make_report", True),
    ]
    assert pd.read_csv(ui.project.store.results / "rejects/catch_files.csv")["file"].tolist() == ["bad.csv"]
    ui.open("assets/catch_files?view=checks")
    expect(ui.page.get_by_text("bad.csv").first).to_be_attached()

    bad.unlink()
    assert [run.job_name for run in ui.update()] == ["make_catch_files", "make_report"]
    ui.assert_all_is_green()


def test_a_terminated_run_stays_so_and_older_data_then_arrives_without_a_reload(ui):
    ui.project.save_catch(plain_catch("2017-12", "2017-12"), "older.csv")

    def terminate():
        started = dg.RunsFilter(job_name="make_catch_files", statuses=[dg.DagsterRunStatus.STARTED])
        eventually(
            lambda: any(run.job_name == started.job_name and not run.is_finished for run in ui.instance.get_runs())
        )
        with ui.project.store._lock().write_lock():  # so that the run cannot end first
            [run] = eventually(lambda: ui.instance.get_runs(started), pause=0.05)
            ui.ask(f'mutation {{terminateRun(runId: "{run.run_id}") {{__typename}}}}')
            time.sleep(2)

    runs = [run for run in ui.update(meanwhile=terminate) if run.job_name != "make_report"]
    assert [(run.job_name, run.status.value) for run in runs] == [("make_catch_files", "CANCELED")]

    runs = ui.update()
    assert all(run.is_success and run.tags["dagster/sensor_name"] == "next_runs" for run in runs)
    assert [run.tags["dagster/partition"] for run in runs if run.job_name == "make_cpue"] == ["2017-12"]
    assert ui.nodes("partitionKeys")["cpue"]["partitionKeys"][:2] == ["2017-12", "2018-01"]
    ui.assert_all_is_green()
    assert ui.project.run() == {}
