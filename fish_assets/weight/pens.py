"""Pens: their names in the names of sheets, files and folders, and their different spellings."""

import re
import unicodedata
from collections.abc import Collection, Sequence

import polars as pl

from fish_assets.errors import UserError

_WORD = "pen|cage|tank|pond|raceway|网箱|池塘"
_LABEL = r"\d{1,2}-\d{1,2}|[a-z]{0,2}-?\d{1,3}[a-z]?|[a-z]"
_IN_A_NAME = (
    rf"(?<![a-z])(?:{_WORD})(?!s(?![a-z\d]))[\s_#.-]*(?:no\.?\s*)?({_LABEL})(?![a-z\d]|[-.]\d\d[-.]\d)",
    rf"(?<![a-z\d])({_LABEL})[号#]?(?:网箱|池塘|池|箱)",
)
_TITLE_ALONE = (
    rf"^(?:{_WORD})[\s_-]+(?!(?:data|weights?|samples?|summary|feed|harvests?)$)([^\W\d_]+)$",
    r"^([a-z]\d{0,3})$",
)
_NO_PEN = re.compile(
    r"\d{4}[-_.]\d\d?([-_.]\d\d?)?|\d\d?[-_.]\d\d?[-_.]\d{4}|\(\d+\)|(cam(era)?|week)\W?\d+", re.IGNORECASE
)
"""Numbers in a name that are something else."""


def pen_key(pen: str) -> str:
    """The same for "Pen 03", "cage_3" and "3"."""
    text = re.sub(rf"^(?:{_WORD})|号?(?:网箱|池塘|池)$", "", unicodedata.normalize("NFKC", pen).casefold().strip())
    return re.sub(r"(?<!\d)0+(?=\d)|[\s_#]+|(?<!\d)-", "", text) or pen


def pen_in_names(names: Sequence[str], known: Collection[str] = (), title: str = "") -> str | None:
    """The first pen in `names` by a word such as "pen"; or else a `known` pen; or else a sheet's short `title`."""
    texts = [unicodedata.normalize("NFKC", name) for name in names]
    worded = (re.search(pattern, text, re.IGNORECASE) for text in texts for pattern in _IN_A_NAME)
    if match := next(filter(None, worded), None):
        return match[1]
    for text in texts:
        words = _NO_PEN.sub(" ", text)
        named = [pen for pen in known if re.search(rf"(?<![^\W_]){re.escape(pen)}(?![^\W_])", words, re.IGNORECASE)]
        if named:
            return max(named, key=len)
    titled = (re.search(pattern, title, re.IGNORECASE) for pattern in _TITLE_ALONE)
    return next((match[1] for match in titled if match), None)


def _word_in(pen: str) -> str:
    return match[0].casefold() if (match := re.match(_WORD, pen, re.IGNORECASE)) else ""


def pen_among(name: str, pens: Collection[str]) -> str:
    """The one of a farm's `pens` that is meant by a name. An unknown name stays as it is."""
    alike = [pen for pen in pens if pen_key(pen) == pen_key(name)]
    meant = [pen for pen in alike if len({_word_in(pen), _word_in(name)} - {""}) <= 1]
    if name in meant or not meant:
        return name
    if len(meant) > 1:
        raise UserError(f"There is a count for the pen '{name}', which may be {' or '.join(sorted(meant))}.")
    return meant[0]


def one_spelling(pens: pl.Series, known: Collection[str] = ()) -> pl.Series:
    """Each pen as `known` spells it, or else in its longest spelling. "Cage 1" and "Tank 1" stay two pens."""
    spellings: dict[str, list[str]] = {}
    for pen in sorted({*known, *pens.drop_nulls()}, key=lambda pen: (pen not in known, -len(pen), pen)):
        spellings.setdefault(pen_key(pen), []).append(pen)
    chosen: dict[str, str] = {}
    for alike in spellings.values():
        if len(set(map(_word_in, alike)) - {""}) <= 1 and sum(pen in known for pen in alike) <= 1:
            chosen |= dict.fromkeys(alike, alike[0])
    return pens.replace(chosen)
