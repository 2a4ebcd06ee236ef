"""A real webserver and daemon, used through Chromium from an empty store on. Each test goes on from the one before."""

import os
import re
import signal
import socket
import subprocess
import sys
from dataclasses import dataclass

import dagster as dg
import pytest
import requests
from playwright.sync_api import Page, expect
from tenacity import retry, stop_after_delay, wait_fixed

from fish_assets.defs.instance import open_instance
from fish_assets.defs.updates import open_updates
from fish_assets.store.hashing import file_sha256
from tests.helpers import SmallProject, eventually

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

    def update(self):
        """Launches the job, and gives the runs that followed from it."""
        before = len(self.instance.get_runs())
        self.open("locations/fish_assets.definitions:defs/jobs/update/playground")
        self.page.get_by_role("button", name="Launch Run").click()
        eventually(lambda: len(self.instance.get_runs()) > before and self.is_idle(), 600)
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
    eventually(lambda: ui.instance.get_runs() and ui.is_idle(), 600)
    assert all(run.is_success for run in ui.instance.get_runs())
    assert set(ui.project.result("forecast.csv")["issue"]) == {
        max(ui.nodes("partitionKeys")["ground_forecast"]["partitionKeys"])
    }
    assert 'id="grounds"' in (ui.project.store.results / "report.html").read_text(encoding="utf-8")
    ui.assert_all_is_green()


def test_an_auditor_clicks_from_a_forecast_to_its_map_and_a_checksum(ui):
    ui.open("assets/ground_forecast")
    expect(ui.page.get_by_text(file_sha256(ui.project.folder / "catch/all.csv")).first).to_be_attached()
