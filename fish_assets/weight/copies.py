"""The fish of several files, each once. Equal rows can be different fish, so only whole samples are left out."""

from collections.abc import Collection, Sequence

import polars as pl

from fish_assets.tables.overlap import ordered_origins, with_origins, without_old_editions
from fish_assets.weight.pens import one_spelling
from fish_assets.weight.reader import FISH_TYPES, SAMPLE
from fish_assets.weight.settings import MEASURES

MIN_MATCHES, MAX_REPEATED = 5, 0.1
MAX_CHANCE, MAX_CHANCE_ELSEWHERE = 1e-3, 1e-7
"""That two samples share so many values by chance, if they are of one day and pen, and if they are not."""
RUN_OF_ROWS = 4


def merge_fish(files: Sequence[pl.DataFrame], known_pens: Collection[str] = ()) -> pl.DataFrame:
    """In order of their values."""
    tables = [rows.rename({"file": "table"}) for rows in files if rows.height]
    if not tables:
        return FISH_TYPES.to_frame()
    origins = ordered_origins(tables)
    fish = without_old_editions(with_origins(tables, origins), origins, [pl.struct(SAMPLE)])
    species = pl.col("species")
    is_sole = pl.col("pen").is_not_null() & (species.drop_nulls().n_unique().over("pen") == 1)
    fish = fish.with_columns(one_spelling(fish["pen"], known_pens))
    fish = fish.with_columns(species.fill_null(pl.when(is_sole).then(species.max().over("pen"))))
    if fish["origin"].n_unique() > 1:
        fish = fish.with_columns(sample=pl.struct(*SAMPLE, "origin").rank("dense")).sort("origin", "row")
        sizes = pl.struct(*MEASURES.values()).hash()
        fish = fish.join(_repeated_samples(fish), "sample", "anti", maintain_order="left")
        # Coarse measurements repeat by chance, and a run of them does not.
        runs = pl.struct(sizes.shift(step).alias(str(step)) for step in range(RUN_OF_ROWS)).hash()
        for key, alike in ((sizes, _chance_of_equal_fish(fish)), (runs, 0)):
            fish = fish.join(_corrected_elsewhere(fish, key, alike), "sample", "anti", maintain_order="left")
    return fish.with_columns(file="table").select(*FISH_TYPES).sort(pl.all())


def _repeated_samples(fish: pl.DataFrame) -> pl.DataFrame:
    """The samples that another file holds all of."""
    values = [*MEASURES.values(), *SAMPLE]
    copies = fish.select(
        *values,
        "file",
        "origin",
        "sample",
        copy=pl.int_range(pl.len()).over(*values, "sample"),
        size=pl.len().over("sample"),
    )
    pairs = copies.join(copies, [*values, "copy"], nulls_equal=True).filter(pl.col("file") != pl.col("file_right"))
    is_later = pl.col("origin_right") > pl.col("origin")
    stands = (pl.col("size_right") > pl.col("size")) | ((pl.col("size_right") == pl.col("size")) & is_later)
    return pairs.filter(stands).group_by("sample", "sample_right", "size").len().filter(pl.col("len") == pl.col("size"))


def _chance_of_equal_fish(fish: pl.DataFrame) -> float:
    """As found within the samples. With a single measure, a few fish that all differ do not show that it is rare."""
    equal, any_two = (
        fish.group_by(keys).agg(pairs=pl.len().cast(float) * (pl.len() - 1) / 2)["pairs"].to_numpy().sum()
        for keys in (["sample", *MEASURES.values()], ["sample"])
    )
    has_one_measure = sum(fish[name].count() > 0 for name in MEASURES.values()) == 1
    return float(equal + has_one_measure) / max(any_two, 1)


def _corrected_elsewhere(fish: pl.DataFrame, key: pl.Expr, alike: float) -> pl.DataFrame:
    """The samples of which another table has half, far beyond chance. Of two such, the later one stands.

    `alike` is the chance that two different fish have the same `key`.
    """
    from scipy.special import pdtrc

    keyed = fish.select("origin", "sample", "date", "pen", key=key.over("sample"), size=pl.len().over("sample"))
    keyed = keyed.filter(pl.col("key").n_unique().over("sample") >= (1 - MAX_REPEATED) * pl.col("size")).unique()
    pairs = keyed.join(keyed, "key").filter(pl.col("origin") != pl.col("origin_right"))
    shared = pairs.group_by(pl.exclude("key")).len().filter(pl.col("len") >= MIN_MATCHES)
    matches, size, other_size = shared.select(pl.col("len", "size", "size_right").cast(float)).to_numpy().T
    chance = pl.Series(pdtrc(matches - 1, size * other_size * alike))  # Poisson's upper tail
    is_elsewhere = (pl.col("date") != pl.col("date_right")) | (pl.col("pen") != pl.col("pen_right"))
    shared = shared.filter(pl.when(is_elsewhere).then(MAX_CHANCE_ELSEWHERE).otherwise(MAX_CHANCE) > chance)
    mostly, mostly_right = (2 * pl.col("len") >= pl.col(size) for size in ("size", "size_right"))
    return shared.filter(mostly, ~mostly_right | (pl.col("origin_right") > pl.col("origin")))
