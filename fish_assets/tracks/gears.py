"""Gear names. Known ones are made canonical, and any other stays as typed."""

import re
import unicodedata
from itertools import pairwise

import polars as pl

from fish_assets.tables.numbers import BLANKS
from fish_assets.tables.table import Field, header_key

UNKNOWN = "unknown"
FIXED_GEARS = ("gillnet", "pots", "stow_net")
GEAR = Field("gear", "gear_type geartype gear_code vessel_class 作业方式 作业类型 渔具")

# English, Chinese, Global Fishing Watch's classes and FAO's codes.
_SPELLINGS = {
    "trawl": "trawls trawler trawlers trawling 拖网 拖網 单拖 双拖 OTB OTM OTT PTB PTM TBB TX",
    "purse_seine": "purse_seines purse_seiner tuna_purse_seines other_purse_seines 围网 圍網 PS",
    "gillnet": "gillnets gillnetter set_gillnets driftnets 刺网 刺網 流刺网 流网 GN GNS GND GTR GTN",
    "stow_net": "stow_nets 张网 張網 帆张网 FSN",
    "longline": "longlines longliner drifting_longlines set_longlines 延绳钓 LL LLD LLS",
    "pots": "pot traps pots_and_traps 笼壶 蟹笼 FPO",
    "dredge": "dredges dredger dredge_fishing 耙刺 DRB DRH HMD",
    UNKNOWN: "fishing 未知",
}
CANONICAL = {header_key(word): name for name, words in _SPELLINGS.items() for word in (name, *words.split())}


def gear_in_name(name: str) -> str:
    """The one gear that a file or sheet is named after, or "". Short codes are too easily something else."""
    words = re.findall(r"[a-z]+|[^\W\d_a-z]+", name.rsplit("/", 1)[-1].casefold())
    phrases = [*words, *(first + second for first, second in pairwise(words))]
    gears = {CANONICAL.get(phrase) for phrase in phrases if len(phrase) > 3 or not phrase.isascii()} - {None, UNKNOWN}
    return str(gears.pop()) if len(gears) == 1 else ""


def canonical_gears(cells: pl.Series) -> pl.Series:
    """A categorical column, null where the gear is blank or unknown."""
    typed = cells.cast(pl.String).cast(pl.Categorical)
    names = {}
    for text in typed.unique().drop_nulls():
        name = CANONICAL.get(header_key(text), unicodedata.normalize("NFC", text.strip()))
        names[text] = None if name == UNKNOWN or name.lower() in BLANKS else name
    return typed.replace_strict(names, default=None, return_dtype=pl.Categorical)


def with_guesses(rows: pl.DataFrame, guesses: pl.DataFrame | None) -> pl.DataFrame:
    """Vessels that declared no gear take the one `predicted` for them, if any, and are flagged `guessed`."""
    if guesses is None:
        return rows.with_columns(guessed=False)
    guessed = (pl.col("gear") == UNKNOWN) & pl.col("predicted").is_not_null()
    gear = pl.when(guessed).then(pl.col("predicted").cast(rows.schema["gear"])).otherwise("gear")
    both = rows.join(guesses.select("vessel_id", "predicted"), "vessel_id", "left", maintain_order="left")
    return both.with_columns(gear=gear, guessed=guessed).drop("predicted")
