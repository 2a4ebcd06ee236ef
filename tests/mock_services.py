"""A loopback server that answers as ERDDAP and a tuna commission's site do."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import numpy as np
import pandas as pd
import xarray as xr


def erddap_grid(last="2020-12", variable="sst", lon=None, first="2018-01", lat=None):
    """As OceanWatch serves its SST: stamped on the month's last day, latitude descending, and here with a level."""
    time = pd.date_range(first, pd.Period(last).end_time, freq="ME") + pd.Timedelta(hours=12)
    lat, lon = np.arange(0, -41, -2.5) if lat is None else lat, np.arange(-180, 180, 2.5) if lon is None else lon
    values = 28 + 0.25 * lat[:, None] + np.cos(np.radians(lon)) + time.month.to_numpy()[:, None, None, None] / 10
    axes = {"time": time, "zlev": [0.0], "latitude": lat, "longitude": lon}
    return xr.Dataset({variable: (list(axes), values)}, axes)


def _numbers(axis):
    return axis.values.astype("datetime64[s]").astype(float) if axis.name == "time" else axis.values


def _info(grid):
    rows = [["variable", name, "", "float", ", ".join(own.dims)] for name, own in grid.items()]
    for name in grid.coords:
        values = _numbers(grid[name])
        spacing = "30 days 10h 29m" if name == "time" else np.diff(values).mean() if len(values) > 1 else None
        described = f"nValues={len(values)}, " + (
            f"evenlySpaced=true, averageSpacing={spacing}" if spacing else "onlyValue=0.0"
        )
        rows += [["dimension", name, "", "double", described]]
        rows += [["attribute", name, "actual_range", "double", f"{values.min():.9E}, {values.max():.9E}"]]
    return json.dumps({"table": {"rows": rows}}).encode()


class Services(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def refuse(self, status, message):
        self.reply(status, f'Error {{\n    code={status};\n    message="{message}";\n}}'.encode())

    def do_GET(self):
        path, _, query = unquote(self.path).partition("?")
        self.server.asked.append(unquote(self.path))
        if "info" not in path and self.server.mishaps:
            status, body, headers = self.server.mishaps.pop(0)
            return self.reply(status, body, **headers)
        if body := self.server.files.get(path):
            tag = f'"{hash(body)}"'
            if self.headers["If-None-Match"] != tag:
                return self.reply(200, body, ETag=tag)
            self.server.unchanged.append(self.path)
            return self.reply(304)
        named = re.fullmatch(r"/erddap/(?:info/(.+)/index\.json|griddap/(.+)\.nc)", path)
        if not named or (grid := self.server.grids.get(named[1] or named[2])) is None:
            return self.reply(404, f"<html>No {self.path}</html>".encode())
        return self.reply(200, _info(grid)) if named[1] else self.griddap(grid[[query.split("[")[0]]], query)

    def griddap(self, grid, query):
        [field] = grid.values()
        for name, (first, stride, last) in zip(
            field.dims, re.findall(r"\[\((.*?)\):(\d+):\((.*?)\)\]", query), strict=True
        ):
            values = _numbers(grid[name])
            ends = [pd.Timestamp(end).timestamp() if name == "time" else float(end) for end in (first, last)]
            if not values.min() <= min(ends) <= max(ends) <= values.max():
                return self.refuse(404, "Not Found: Your query produced no matching results.")
            start, stop = (abs(values - end).argmin() for end in ends)
            if start > stop:
                return self.refuse(400, f"Bad Request: for {name}, start is after stop.")
            grid = grid.isel({name: slice(start, stop + 1, int(stride))})
        if grid.sizes["time"] > self.server.most_steps:
            return self.refuse(413, "Payload Too Large: Your query produced too much data.")
        return self.reply(200, bytes(grid.to_netcdf(engine="scipy")))


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Services) as server:
        server.grids, server.files, server.mishaps, server.asked, server.most_steps = {}, {}, [], [], 13
        server.unchanged = []
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
