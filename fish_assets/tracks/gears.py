"""Gear names. Known ones are made canonical, and any other stays as typed."""

import re
import unicodedata
from functools import cache
from itertools import pairwise

import polars as pl

from fish_assets.tables.fields import Field, header_key
from fish_assets.tables.numbers import BLANKS

UNKNOWN = "unknown"
FIXED_GEARS = ("gillnet", "pots", "stow_net")
GEAR = Field("gear", "gear_type geartype gear_code fishing_gear main_gear vessel_class 作业方式 作业类型 渔具")

# English, Global Fishing Watch's classes, and FAO's codes of 1980 and 2016.
_SPELLINGS = {
    "trawl": "trawls trawler trawlers trawling OTB OTM OTT OTP PTB PTM TBB TBN TBS TMS TSP TB TM OT PT TX",
    "purse_seine": "purse_seines purse_seiner tuna_purse_seines other_purse_seines PS PS1 PS2 LA SUX",
    "gillnet": "gillnets gillnetter set_gillnets driftnets GN GNS GND GNC GNF GTR GTN GEN",
    "stow_net": "stow_nets FSN",
    "longline": "longlines longliner drifting_longlines set_longlines LL LLD LLS",
    "pots": "pot traps pots_and_traps FPO",
    "dredge": "dredges dredger dredge_fishing DRB DRH DRM DRX HMD",
    "other_seines": "SB SV SDN SSC SPR SX",
    "pole_and_line": "LHP",
    "trollers": "LTL",
    UNKNOWN: "fishing NK NO 未知 不详",
}
CANONICAL = {header_key(word): name for name, words in _SPELLINGS.items() for word in (name, *words.split())}
# FAO's numbers, in two parts from 2016 and in three before, and the words within a longer name. The first that fits.
_PATTERNS = {
    "trawl": r"^0?3\.\d|trawl|拖[网網虾蝦]|[单双單雙底杆]拖",
    "purse_seine": r"^0?1\.\d|purse.?sein|ring.?net|[围圍][网網]",
    "gillnet": r"^0?7\.\d|gill.?net|trammel|drift.?net|刺[网網]|流[网網]|流刺",
    "stow_net": r"^0?8\.4(\.0)?$|stow.?net|[张張][网網]",
    "longline": r"^0?9\.(3[129]|[345]\.0)$|long.?lin|延[绳繩]",
    "pots": r"^0?8\.2(\.0)?$|\b(pots?|creels?)\b|[笼籠]",
    "dredge": r"^0?4\.\d|^11\.2\.0$|dredge|耙",
    "other_seines": r"^0?2\.\d",
    UNKNOWN: r"^99\.\d",
}
_NEGATED = re.compile(r"(?:no[nt][\s_-]?|非)(.+)")
_SEPARATORS = r"[/,;|+&、]|兼作?|和|或|\b(?:and|or)\b"


@cache
def gears_named(typed: str) -> tuple[str, ...]:
    """The gears in a cell, which on a licence may be several.

    >>> gears_named("单船底拖网"), gears_named("OTB, 07.1"), gears_named("NK"), gears_named("Harpoon/spear")
    (('trawl',), ('trawl', 'gillnet'), (), ('Harpoon/spear',))
    """

    def known(name: str) -> str | None:
        if (negated := _NEGATED.match(name)) and any(re.match(one, negated[1]) for one in _PATTERNS.values()):
            return None
        fitting = (gear for gear, pattern in _PATTERNS.items() if re.search(pattern, name.strip()))
        return CANONICAL.get(header_key(name)) or next(fitting, None)

    typed = re.sub(r"^\s*(\d+)\.0\s*$", r"\1", typed)  # a local code that pandas wrote, and none of FAO's
    text = unicodedata.normalize("NFKC", typed).casefold().strip()
    if text in BLANKS:
        return ()
    if whole := CANONICAL.get(header_key(text)):
        names = [whole]
    else:
        parts = [part.strip() for part in re.split(_SEPARATORS, text) if part.strip()]
        names = list(filter(None, map(known, parts))) or [unicodedata.normalize("NFC", typed.strip())]
    return tuple(name for name in dict.fromkeys(names) if name != UNKNOWN)


def holds_known_gears(cells: pl.Series) -> bool:
    names = {gear for typed in cells.cast(pl.String).unique().drop_nulls() for gear in gears_named(typed)}
    return bool(names & _SPELLINGS.keys())


def gear_in_name(name: str) -> str:
    """The one gear that a file or sheet is named after, or "". Short codes are too easily something else."""
    words = re.findall(r"[a-z]+|[^\W\d_a-z]+", name.rsplit("/", 1)[-1].casefold())
    phrases = [*words, *(first + second for first, second in pairwise(words))]
    gears = {CANONICAL.get(phrase) for phrase in phrases if len(phrase) > 3}
    gears |= {gear for word in words if not word.isascii() for gear in gears_named(word)}
    gears &= _SPELLINGS.keys() - {UNKNOWN}
    return str(gears.pop()) if len(gears) == 1 else ""


def canonical_gears(cells: pl.Series) -> pl.Series:
    """A categorical column, null where the gear is blank, unknown, or one of several."""
    typed = cells.cast(pl.String).cast(pl.Categorical)
    named = {text: gears_named(text) for text in typed.unique().drop_nulls()}
    names = {text: gears[0] if len(gears) == 1 else None for text, gears in named.items()}
    return typed.replace_strict(names, default=None, return_dtype=pl.Categorical)


def with_guesses(rows: pl.DataFrame, guesses: pl.DataFrame | None) -> pl.DataFrame:
    """Vessels that declared no gear take the one `predicted` for them, if any, and are flagged `guessed`."""
    if guesses is None:
        return rows.with_columns(guessed=False)
    guessed = (pl.col("gear") == UNKNOWN) & pl.col("predicted").is_not_null()
    gear = pl.when(guessed).then(pl.col("predicted").cast(rows.schema["gear"])).otherwise("gear")
    both = rows.join(guesses.select("vessel_id", "predicted"), "vessel_id", "left", maintain_order="left")
    return both.with_columns(gear=gear, guessed=guessed).drop("predicted")
