"""The lines of all tables as one: each set once, and then cells and months."""

import re
from collections.abc import Sequence

import polars as pl

from fish_assets.catch.schemas import ANY_SPECIES, CATCH, CELL_MONTH, SETS
from fish_assets.catch.sets import SLOT, WHO, sum_or_null
from fish_assets.catch.units import HOOKS, IS_A_SUM
from fish_assets.errors import UserError
from fish_assets.geo.box import cell_centre
from fish_assets.settings import suggest
from fish_assets.tables.overlap import Origin, Verdict, ordered_origins, settle, with_origins, without_old_editions
from fish_assets.tables.reading import Reading
from fish_assets.tables.settings import Overlap

_LAYOUT = ("provider", "naming")
_IS_EFFORT = pl.col("species") == ANY_SPECIES
_IS_IDENTIFIED = pl.col("vessel").is_not_null() & pl.col("day").is_not_null()
_NAMED = pl.struct(WHO).filter(pl.col("vessel").is_not_null()).n_unique()
BOATS = pl.max_horizontal(pl.when(_NAMED > 0).then(_NAMED), pl.col("vessels").max())
"""How many surely made up a group of rows. Null if they neither name nor count any."""
_IATTC_PART = re.compile(r"(num|mt)(?![a-z])")


def each_set_once(
    files: Sequence[pl.DataFrame], cell_degrees: float, overlap: Overlap | None, reading: Reading
) -> tuple[pl.DataFrame, int]:
    """`SETS` with each row's file, table and row, and the number of slots on which the files disagreed."""
    origins = ordered_origins(files)
    # The files of the boats V1 and V2 are no editions, and one that corrects a boat's name is.
    occasions = [pl.struct("month", "day", *rest) for rest in (["vessel"], ["lat", "lon", "catch_n", "catch_t"])]
    lines = without_old_editions(with_origins(files, origins), origins, occasions, reading)
    # A vessel's set keeps its id when its position is corrected.
    place = pl.when(~_IS_IDENTIFIED | pl.col("set").is_null()).then(pl.col("lat", "lon"))
    lines = lines.with_columns(slot=pl.struct(*_LAYOUT, "month", "day", *WHO, "set", place).hash())
    lines = _with_iattc_pairs_joined(lines, origins).with_columns(published=pl.col("provider") != "plain").rechunk()
    lines, conflicts = _within_layouts(lines, origins, overlap, reading)
    lines = _across_layouts(lines, origins, cell_degrees, overlap, reading)
    return lines.select(*SETS.dtypes, "file", "table", "row"), conflicts


def _with_iattc_pairs_joined(lines: pl.DataFrame, origins: list[Origin]) -> pl.DataFrame:
    """IATTC gives each row twice: fish as reported in the Num file, and full weights in the Mt file."""
    iattc = lines.filter(provider="IATTC").with_columns(line=pl.struct("slot", "species").hash())
    if iattc["origin"].n_unique() < 2:
        return lines
    newest = pl.col("origin") == pl.col("origin").max().over("line")
    joined = iattc.filter(newest).unique("line")
    for part, measures in (("num", ["catch_n", "counted_sets"]), ("mt", ["catch_t"])):
        named = [
            place for place, origin in enumerate(origins) if _IATTC_PART.findall(origin.name.lower())[-1:] == [part]
        ]
        best = iattc.select("origin", "line", *measures).filter(pl.col("origin").is_in(named)).filter(newest)
        joined = joined.update(best.drop("origin").unique("line"), on="line", include_nulls=True)
    joined = joined.drop("line").with_columns(pl.col("origin").max())
    return pl.concat([lines.remove(provider="IATTC"), joined])


def _slots(lines: pl.DataFrame, effort: pl.Expr) -> pl.DataFrame:
    """What `settle` compares, for the slots in a unit that several origins have."""
    contested = lines.filter(pl.col("origin").n_unique().over("unit") > 1)
    amount = pl.coalesce("catch_n", "catch_t").round(3)
    kinds = contested.group_by("origin", "slot", "unit", "species", "fate").agg(
        sum_or_null("catch_n"),
        sum_or_null("catch_t"),
        pl.col("identified", "published").first(),
        effort=effort,
        fish=pl.struct("species", "fate", "size", amount).hash().filter(pl.col("size").is_not_null()),
    )
    caught = amount > 0
    return kinds.group_by("origin", "slot").agg(
        pl.col("unit", "identified", "published").first(),
        pl.col("effort").max(),
        pl.col("fish").explode().drop_nulls(),
        telling=caught.any(),
        kinds=pl.struct("species", "fate").hash().filter(caught | (~_IS_EFFORT & ~_IS_EFFORT.any())),
        totals=pl.struct("species", "fate", amount).hash().filter(caught | (~_IS_EFFORT & ~_IS_EFFORT.any())),
    )


def _on_days(lines: pl.DataFrame) -> pl.DataFrame:
    dated = lines.filter(pl.col("day").is_not_null(), ~IS_A_SUM)
    return dated.group_by("origin", day=pl.format("{}-{}", "month", "day")).agg(slots=pl.col("slot").n_unique())


def _within_layouts(
    lines: pl.DataFrame, origins: list[Origin], overlap: Overlap | None, reading: Reading
) -> tuple[pl.DataFrame, int]:
    """Settle the tables that tell sets apart by the same columns, and sum each set's lines by species."""
    lines = lines.with_columns(identified=_IS_IDENTIFIED, owner="origin")
    conflicts = 0
    if lines.select("origin", *_LAYOUT).unique().select(_LAYOUT).is_duplicated().any():
        vessel_day = pl.struct(*_LAYOUT, "month", "day", *WHO).hash()
        lines = lines.with_columns(unit=pl.when("identified").then(vessel_day).otherwise("slot"))
        effort = (pl.col("effort") * pl.col("sets")).filter(pl.col("effort").is_first_distinct()).sum()
        settled = settle(_slots(lines, effort), _on_days(lines), origins, overlap, reading)
        lines = lines.drop("owner").join(settled, ["origin", "slot"], "left")
        conflicts = _conflicts(lines)
        # A vessel's slot, or a commission's, is one fishing in whichever table it stands.
        owner = pl.when(pl.col("identified") | pl.col("published")).then(None).otherwise(pl.coalesce("owner", "origin"))
        lines = _without_replaced(lines, ["species", "fate"]).with_columns(owner=owner)
    key = ["owner", "slot", "effort", "species"]
    is_split = lines.select(pl.struct(key).hash().is_duplicated()).to_series()
    summed = (
        lines.filter(is_split)
        .sort("origin", "row")
        .group_by(key)
        .agg(
            pl.col(*_LAYOUT, *SLOT, "effort_unit", "published", "file", "table", "row").first(),
            pl.col("origin", "sets", "counted_sets", "vessels").max(),
            sum_or_null("catch_n"),
            sum_or_null("catch_t"),
        )
    )
    totals = pl.concat([lines.filter(~is_split).select(summed.columns), summed])
    total, in_set = pl.col("effort") * pl.col("sets"), pl.struct("owner", "slot").hash()

    def shared_with(effort_line: pl.Expr) -> pl.Expr:
        return total * (~_IS_EFFORT & in_set.is_in(in_set.filter(effort_line).implode()))

    return totals.with_columns(
        effort=total,
        effort_counted=pl.col("effort") * pl.col("counted_sets"),
        shared_effort=shared_with(_IS_EFFORT),
        shared_counted=shared_with(_IS_EFFORT & (pl.col("counted_sets") > 0)),
    ), conflicts


def _conflicts(lines: pl.DataFrame) -> int:
    """The slots in which a replaced line says something that no standing line does."""
    said = ["slot", "species", "fate", "size", "effort", "catch_n", "catch_t"]
    replaced, standing = lines.drop_nulls("verdict"), lines.filter(pl.col("verdict").is_null())
    return replaced.join(standing, said, "anti", nulls_equal=True)["slot"].n_unique()


def _without_replaced(lines: pl.DataFrame, kind: list[str]) -> pl.DataFrame:
    """A replaced slot keeps the kinds of catch that its successor does not speak of."""
    stands = pl.col("verdict").is_null()
    is_newest = pl.col("origin") == pl.col("origin").max().over("slot", *kind)
    # A table that lists what was caught speaks of every species, unless it is a list of corrections.
    left_open = (pl.col("verdict") == Verdict.CORRECTS.name) | ~(stands & _IS_EFFORT).any().over("slot")
    return lines.filter(stands | (is_newest & ~_IS_EFFORT & left_open & stands.any().over("slot")))


def _across_layouts(
    lines: pl.DataFrame, origins: list[Origin], cell_degrees: float, overlap: Overlap | None, reading: Reading
) -> pl.DataFrame:
    """Compare layouts by what both name: a logbook with its monthly summary, or one commission with another."""
    # WCPFC withholds more cells of each flag than of all flags together, so its all-flag file goes last.
    all_flags = (pl.col("provider") == "WCPFC") & (pl.col("naming") == "")
    layouts = lines.group_by("provider", "naming").agg(pl.col("origin").max())
    rank = pl.when(all_flags).then(pl.col("origin").max().over("provider") + 0.5).otherwise("origin")
    done: list[pl.DataFrame] = []
    for provider, naming, _ in layouts.sort(rank).iter_rows():
        later = lines.filter(provider=provider, naming=naming)
        done = [
            _not_repeated_in(later, earlier, origins, cell_degrees, overlap, reading)
            for earlier in done
            if earlier.height
        ]
        done.append(later)
    return pl.concat([lines.clear(), *done])


def _not_repeated_in(
    later: pl.DataFrame,
    earlier: pl.DataFrame,
    origins: list[Origin],
    cell_degrees: float,
    overlap: Overlap | None,
    reading: Reading,
) -> pl.DataFrame:
    common = set(earlier["naming"][0].split()) & set(later["naming"][0].split())
    if earlier["published"][0] or later["published"][0]:
        common = set()
    place = pl.col("lat", "lon") if "day" in common else _cell_centres(cell_degrees)
    identified = common >= {"day", "vessel"}
    both = pl.concat([earlier.with_columns(side=0), later.with_columns(side=1)]).with_columns(
        slot=pl.struct("month", *sorted(common), place).hash(),
        identified=identified,
        fate=pl.lit(""),
        size=pl.lit(None, pl.String),
    )
    both = both.with_columns(unit=pl.struct("month", "day", "vessel").hash() if identified else "slot")
    pair = [origins[side["origin"].sort()[-1]] for side in (earlier, later)]
    both = both.with_columns(origin="side").with_row_index()
    on_days = _on_days(both) if "day" in common else None
    settled = settle(_slots(both, pl.col("effort").sum()), on_days, pair, overlap, reading)
    if (settled["owner"] != settled["origin"]).any() and both.select(_IS_EFFORT.any()).item():
        raise UserError(
            f"{pair[0].name} and {pair[1].name} list different catch of the same sets, but name those sets by "
            "different columns. Give both the same columns for date, vessel and set."
        )
    both = both.join(settled.drop("owner"), ["origin", "slot"], "left")
    # What is left of a replaced slot shares the effort of its successor.
    shared = pl.col("effort") * (_IS_EFFORT & (pl.col("side") == 1)).any().over("slot")
    both = both.with_columns(
        pl.when(pl.col("verdict").is_null()).then(name).otherwise(shared)
        for name in ("shared_effort", "shared_counted")
    )
    kept = _without_replaced(both, ["species"]).filter(side=0)
    return earlier[kept["index"]].with_columns(kept["shared_effort"], kept["shared_counted"])


def refuse_unlike_units(files: Sequence[pl.DataFrame]) -> None:
    tables = pl.concat(lines.select("effort_unit", "table").unique() for lines in files).sort("effort_unit", "table")
    units = dict(tables.unique("effort_unit", keep="first", maintain_order=True).rows())
    if len(units) > 1:
        found = ", and ".join(f"{table} has {unit}" for unit, table in units.items())
        raise UserError(f"Effort in unlike units cannot be added: {found}. Leave one of them out of `files`.")


def refuse_absent_species(sets: pl.DataFrame, species: Sequence[str]) -> None:
    listed = sorted(set(sets["species"].unique()) - {ANY_SPECIES})
    if absent := [name for name in species if name not in listed]:
        raise UserError(f"The catch has no species '{absent[0]}'. {suggest(absent[0], listed)}")


def catch_unit_of(sets: pl.DataFrame, species: Sequence[str], asked: str | None) -> str:
    """Fish, unless they were counted in under a tenth as much of the fishing as they were weighed in."""
    rows = sets.filter(pl.col("species").is_in(species))
    counted, weighed = (rows.filter(pl.col(name) > 0)["effort"].sum() for name in ("catch_n", "catch_t"))
    found = "tonnes" if float(counted) < float(weighed) / 10 else "fish"
    if asked and asked != found and not (counted if asked == "fish" else weighed):
        raise UserError(f'The catch has no {asked} of {", ".join(species)}. Set catch_unit = "{found}" under [catch].')
    return asked or found


def effort_read(files: Sequence[pl.DataFrame], species: str) -> float:
    """The effort that speaks of a species, summed over all tables."""
    of_species = [lines.filter(pl.col("species").is_in([species, ANY_SPECIES])) for lines in files]
    return sum(float((lines["effort"] * lines["sets"]).filter(_first_of_its_set(lines)).sum()) for lines in of_species)


def _first_of_its_set(lines: pl.DataFrame) -> pl.Series:
    return lines.select(pl.struct("table", *SLOT, "effort").hash().is_first_distinct()).to_series()


def effort_of(sets: pl.DataFrame, species: str) -> float:
    """The effort that was spent on a species, each set once."""
    of_species = sets.filter(pl.col("species").is_in([species, ANY_SPECIES]))
    return float((of_species["effort"] - of_species["shared_effort"]).sum())


def _cell_centres(cell_degrees: float) -> pl.Expr:
    lat = cell_centre(pl.col("lat").clip(upper_bound=90 - 1e-6), cell_degrees).round(6)
    return pl.struct(lat=lat, lon=cell_centre(pl.col("lon"), cell_degrees).round(6)).alias("cell").struct.unnest()


def to_cells(
    sets: pl.DataFrame, cell_degrees: float, species: Sequence[str] = (), by: Sequence[str] = ()
) -> pl.DataFrame:
    """`CATCH`, and perhaps `by` vessel. A set that lists only what it caught gives its effort to every species.

    That is each species of its month, and `species`.
    """
    sets, key = sets.with_columns(_cell_centres(cell_degrees)), [*CELL_MONTH, *by]
    cells = sets.group_by(key).agg(
        pl.col("published").all(),
        pl.col("effort_unit").first(),
        vessels=BOATS,
    )
    wanted = sets.select("month").unique().join(pl.DataFrame({"species": species}, {"species": pl.String}), how="cross")
    of_month = pl.concat([sets.select("month", "species"), wanted]).remove(_IS_EFFORT).unique()
    is_weighed, shared = pl.col("catch_t").is_not_null(), pl.col("shared_effort")
    own = sets.with_columns(
        pl.col("effort") - shared,
        pl.col("effort_counted") - pl.col("shared_counted"),
        effort_weighed=pl.col("effort") * is_weighed - shared * (_IS_EFFORT & is_weighed).any().over(key),
    )
    amounts = ["effort", "effort_counted", "effort_weighed", "catch_n", "catch_t"]
    efforts = own.filter(_IS_EFFORT).group_by(key).agg(map(sum_or_null, amounts)).join(of_month, "month")
    columns = [*key, "species", *amounts]
    totals = pl.concat([efforts.select(columns), own.remove(_IS_EFFORT).select(columns)]).group_by(*key, "species")
    by_species = totals.agg(map(sum_or_null, amounts)).with_columns(
        pl.col("effort_counted", "effort_weighed").clip(0),
        catch_n=pl.when(pl.col("effort_counted") > 0).then("catch_n"),
        catch_t=pl.when((pl.col("catch_t") > 0) | (pl.col("catch_n").fill_null(0) == 0)).then("catch_t"),
    )
    is_hooks = pl.col("effort_unit") == HOOKS
    table = by_species.join(cells, key, nulls_equal=True).with_columns(
        hooks=pl.when(is_hooks).then("effort"), hooks_counted=pl.when(is_hooks).then("effort_counted")
    )
    table = table.with_columns(vessels_counted="vessels", vessels_weighed="vessels")
    if not by and cells["vessels"].count():
        by_boat = to_cells(sets, cell_degrees, species, WHO)
        for known in ("counted", "weighed"):
            boats = by_boat.filter(pl.col(f"effort_{known}") > 0).group_by(CATCH.key)
            table = table.update(boats.agg(BOATS.alias(f"vessels_{known}")), on=CATCH.key, include_nulls=True)
    return CATCH.conform(table).hstack(table.select(by)).sort(*CATCH.key, *by)
