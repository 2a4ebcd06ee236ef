"""The `fish-assets` command. Each subcommand imports what it needs, so that `--help` is quick."""

import atexit
import gc
import os
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

import fish_assets
from fish_assets import progress
from fish_assets.errors import UserError
from fish_assets.memory import keep_freed_memory

app = typer.Typer(
    help="Fisheries forecasts and analyses from raw files, as Dagster assets.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

DEMO_FOLDER = Path("demo")
ProjectArgument = Annotated[Path, typer.Argument(metavar="PROJECT", help="The project file, or its folder.")]
VerboseOption = Annotated[bool, typer.Option("--verbose", help="Name each asset as it is made.")]
StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="DIR",
        help="Where output goes: a folder, or s3://bucket/prefix. Default: store/ beside the project file.",
    ),
]


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("fish-assets"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = DEMO_FOLDER, verbose: VerboseOption = False
) -> None:
    """Simulate inputs, run every system, and print where the report is."""
    from fish_assets.demo import write_demo

    run(write_demo(folder), verbose=verbose)


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path(),
    template: Annotated[
        str, typer.Option(metavar="NAME", help="A paper's set-up: albacore, habitat, gear, effort or amberjack.")
    ] = "fish",
) -> None:
    """Write a commented fish.toml."""
    file = folder / "fish.toml"
    templates = {one.name.removesuffix(".toml"): one for one in (files(__package__) / "templates").iterdir()}
    if template not in templates:
        raise UserError(f"There is no template '{template}'. Choose from: {', '.join(sorted(templates))}.")
    if file.exists():
        raise UserError(f"{file} already exists, and was left as it is.")
    folder.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text := templates[template].read_bytes())
    first = f"Next: fish-assets fetch {file}," if b"\n[catch.download]" in text else "Point it at your files,"
    print(f"Wrote {file}. {first} then: fish-assets run {file}")


@app.command()
def fetch(
    project: ProjectArgument,
    again: Annotated[
        bool, typer.Option("--again", help="Also the years that are already here, for their revisions.")
    ] = False,
) -> None:
    """Download whatever the project's sources have that is new."""
    from fish_assets.downloads.fetch import fetch_project
    from fish_assets.project import load_project

    fetched = fetch_project(load_project(project), again)
    print(f"Downloaded {len(fetched)} files." if fetched else "There was nothing new to download.")


@app.command()
def lineage(
    project: ProjectArgument,
    asset: Annotated[str, typer.Argument(metavar="ASSET")],
    partition: Annotated[str | None, typer.Argument(metavar="[PARTITION]", help="Default: the newest.")] = None,
    store: StoreOption = None,
    version: Annotated[
        str | None, typer.Option(metavar="V", help="An earlier version, as of an issued forecast.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print every record, and not a tree.")] = False,
    verify: Annotated[
        bool, typer.Option("--verify", help="Rehash all of it, and name what was changed or lost.")
    ] = False,
) -> None:
    """Trace a partition or a model back to its source files."""
    from fish_assets.cli.lineage import show_lineage

    if not show_lineage(project, asset, partition, store, version, as_json, verify):
        raise typer.Exit(1)


@app.command()
def run(
    project: ProjectArgument,
    systems: Annotated[
        list[str] | None, typer.Argument(metavar="[SYSTEM...]", help="Default: all that the project sets up.")
    ] = None,
    store: StoreOption = None,
    models: Annotated[
        str | None, typer.Option(metavar="a,b|all", help="Models to train beside auto and the baselines.")
    ] = None,
    first: Annotated[
        str | None, typer.Option("--from", metavar="D", help="Make no partition before this month or day.")
    ] = None,
    last: Annotated[
        str | None, typer.Option("--to", metavar="D", help="Make no partition after this month or day.")
    ] = None,
    issue: Annotated[
        str | None,
        typer.Option(metavar="D", help="Forecast from what was known at the start of this month or day."),
    ] = None,
    accept_loss: Annotated[
        bool, typer.Option("--accept-loss", help="Go on even if a source has lost much of its data.")
    ] = False,
    verbose: VerboseOption = False,
) -> None:
    """Materialize whatever is missing or out of date."""
    from fish_assets.project import load_project

    progress.details.is_shown = verbose
    made = fish_assets.run(
        project, systems or (), store=store, models=models, first=first, last=last, issue=issue, accept_loss=accept_loss
    )
    partitions = sum(map(len, made.values()))
    print(f"Materialized {partitions:,} partitions of {len(made)} assets." if made else "Everything is up to date.")
    report = fish_assets.store_for(project, store).backend.address("results/report.html")
    print(f"Report{' (simulated data)' if load_project(project).simulated else ''}: {report}")


@app.command()
def ui(
    project: Annotated[Path | None, typer.Argument(metavar="[PROJECT]", help="Default: the demo.")] = None,
    store: StoreOption = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 3000,
) -> None:
    """Serve Dagster's UI and daemon on this machine only."""
    from fish_assets.cli.ui import dagster_dev_command
    from fish_assets.demo import write_demo

    command, environment = dagster_dev_command(project or write_demo(DEMO_FOLDER), store, port)
    print(f"Starting Dagster at http://127.0.0.1:{port} (Ctrl-C stops it)", flush=True)
    if os.name == "posix":
        os.execve(command[0], command, environment)  # so that signals reach Dagster itself
    raise typer.Exit(subprocess.call(command, env=environment))


@app.command()
def inspect(
    kind: Annotated[
        str,
        typer.Argument(
            metavar="KIND",
            help="catch, sst, chl, ssh, sss, wind, climate, tracks, ports, vessels, effort, wind_forecast, fish, "
            "counts or context.",
        ),
    ],
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="key=value", help="A key of this source's table in a project."),
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE.csv|.xlsx", help="Write the accepted rows here.")] = None,
) -> None:
    """Read one file as `run` would, and say how it was understood."""
    from fish_assets.cli.inspect import inspect_file

    inspect_file(kind, file, settings or [], out)


@app.command()
def classify(
    project: ProjectArgument,
    tracks: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Track files or folders.")],
    out: Annotated[Path, typer.Option(metavar="FILE.csv|.xlsx", help="Write a row for each vessel here.")],
    store: StoreOption = None,
) -> None:
    """Tell the gear of the vessels in new files, with the project's served model."""
    from fish_assets.cli.outputs import refuse_overwriting, save
    from fish_assets.tables.files import given_files
    from fish_assets.tracks.reader import SUFFIXES

    refuse_overwriting(out, given_files(tracks, SUFFIXES))
    save(table := fish_assets.classify(project, tracks, store=store), out)
    print(f"{table.height:,} vessels written to {out}; {table['unsure'].sum()} are unsure.")


@app.command()
def weigh(
    project: ProjectArgument,
    measured: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Files or folders. Any weights in them are not looked at.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.csv|.xlsx", help="Write their rows here, with their weights.")],
    store: StoreOption = None,
    calibrate: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A few newly weighed fish of the same batch.")
    ] = None,
) -> None:
    """Predict the weights of measured fish, with the project's served model."""
    from fish_assets.cli.outputs import refuse_overwriting, save
    from fish_assets.tables.files import given_files
    from fish_assets.tables.formats.opening import TABLE_SUFFIXES

    refuse_overwriting(out, filter(None, [*given_files(measured, TABLE_SUFFIXES), calibrate]))
    rows, stock = fish_assets.weigh(project, measured, store=store, calibrate=calibrate)
    save(rows, out)
    interval = f" (90% interval {stock['mean_low_g']:,.1f} to {stock['mean_high_g']:,.1f})" if stock["fish"] > 1 else ""
    print(f"{rows.height:,} fish written to {out}. Their mean weight is {stock['mean_weight_g']:,.1f} g{interval}.")
    for reason in stock["set_aside"][:10]:
        print(f"Left out of the mean, {reason}.")
    if blank := rows.height - stock["fish"] - len(stock["set_aside"]):
        print(f"{blank:,} lack a usable measurement, and got no weight.")
    if stock["extrapolated"]:
        print(f"{stock['extrapolated']:,} lie outside the weighed range. Weigh a few, and pass them as --calibrate.")


@app.command()
def vessel(
    project: ProjectArgument,
    boat: Annotated[str, typer.Argument(metavar="ID", help="The vessel's id, or its name in the register.")],
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="Write the page here.")],
    store: StoreOption = None,
    first: Annotated[str | None, typer.Option("--from", metavar="D", help="The first month or day to show.")] = None,
    last: Annotated[str | None, typer.Option("--to", metavar="D", help="The last.")] = None,
) -> None:
    """Write one boat's page: its register entry, track, speed, voyages and leads."""
    from fish_assets.store.backends import replacing

    if out.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"--out {out} is a web page, so its name must end in .html.")
    page = fish_assets.vessel_page(project, boat, store=store, first=first, last=last)
    with replacing(out) as draft:
        draft.write_text(page, encoding="utf-8")
    print(f"Written to {out}. It identifies a vessel, so do not share it.")


def main() -> None:
    # The libraries make a million objects that live to the end. Searching those for garbage takes seconds.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    keep_freed_memory()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    progress.console.quiet = False
    try:
        app(prog_name="fish-assets")
    except (UserError, OSError) as error:
        sys.exit(f"Error: {error}")
