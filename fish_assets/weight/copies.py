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
_UNSEEN_REPEATS = 1
"""A few single measurements that all differ do not show that repeats are rare, so this many are added."""
_HAS_ONE_SPECIES = pl.col("pen").is_not_null() & (pl.col("species").drop_nulls().n_unique().over("pen") == 1)
SOLE_SPECIES = pl.when(_HAS_ONE_SPECIES).then(pl.col("species").max().over("pen"))


def merge_fish(files: Sequence[pl.DataFrame], known_pens: Collection[str] = ()) -> pl.DataFrame:
    """In order of their values."""
    tables = [rows.rename({"file": "table"}) for rows in files if rows.height]
    if not tables:
        return FISH_TYPES.to_frame()
    origins = ordered_origins(tables)
    fish = without_old_editions(with_origins(tables, origins), origins, [pl.struct(SAMPLE)])
    # What all months together leave open, as for a pen that was restocked, may be clear within this one.
    fish = fish.with_columns(one_spelling(fish["pen"], known_pens))
    fish = fish.with_columns(pl.col("species").fill_null(SOLE_SPECIES))
    if fish["origin"].n_unique() > 1:
        fish = fish.with_columns(sample=pl.struct(*SAMPLE, "origin").rank("dense")).sort("origin", "row")
        sizes = pl.struct(*MEASURES.values()).hash()
        fish = fish.join(_repeated_samples(fish), "sample", "anti", maintain_order="left")
        # Coarse measurements repeat by chance, and a run of them does not.
        runs = pl.struct(sizes.shift(step).alias(str(step)) for step in range(RUN_OF_ROWS)).hash()
        has_one_measure = pl.sum_horizontal(pl.col(*MEASURES.values()).count().over("sample") > 0) == 1
        for key, unseen in ((sizes, _UNSEEN_REPEATS * has_one_measure), (runs, pl.lit(0))):
            fish = fish.join(_corrected_elsewhere(fish, key, unseen), "sample", "anti", maintain_order="left")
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


def _corrected_elsewhere(fish: pl.DataFrame, key: pl.Expr, unseen: pl.Expr) -> pl.DataFrame:
    """The samples of which another table has half, far beyond chance. Of two such, the later one stands.

    How often two fish agree by chance is judged by the repeats within the two samples.
    """
    from scipy.special import bdtrc

    size, other_size = pl.col("size"), pl.col("size_right")
    keyed = fish.select("origin", "sample", "date", "pen", key=key.over("sample"), unseen=unseen)
    keyed = keyed.with_columns(size=pl.len().cast(float).over("sample"))
    keyed = keyed.with_columns(repeats=size - pl.col("key").n_unique().over("sample"))
    keyed = keyed.filter(pl.col("repeats") <= MAX_REPEATED * size).unique()
    pairs = keyed.join(keyed, "key").filter(pl.col("origin") != pl.col("origin_right"))
    shared = pairs.group_by(pl.exclude("key")).len().filter(pl.col("len") >= MIN_MATCHES)
    repeats = pl.sum_horizontal("repeats", "repeats_right", "unseen", "unseen_right")
    alike = 2 * repeats / (size * (size - 1) + other_size * (other_size - 1))
    fewer, more = pl.min_horizontal(size, other_size).cast(int), pl.max_horizontal(size, other_size)
    terms = shared.select(matches=pl.col("len").cast(int) - 1, fish=fewer, each=1 - (1 - alike) ** more)
    chance = pl.Series(bdtrc(*(column.to_numpy() for column in terms)))  # the binomial's upper tail
    is_elsewhere = (pl.col("date") != pl.col("date_right")) | (pl.col("pen") != pl.col("pen_right"))
    shared = shared.filter(pl.when(is_elsewhere).then(MAX_CHANCE_ELSEWHERE).otherwise(MAX_CHANCE) > chance)
    mostly, mostly_right = (2 * pl.col("len") >= fish_in_it for fish_in_it in (size, other_size))
    return shared.filter(mostly, ~mostly_right | (pl.col("origin_right") > pl.col("origin")))
