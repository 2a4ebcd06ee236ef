"""JSON: a list of records, perhaps inside a reply's envelope, or a record on each line."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import polars as pl

from fish_assets.errors import UserError
from fish_assets.tables.files import Member, refuse_past
from fish_assets.tables.formats import features
from fish_assets.tables.formats.sheet import Recogniser, Sheet, sheet_of
from fish_assets.tables.reading import Reading
from fish_assets.tables.settings import TableSource

MAX_BYTES = 2**29


def _lists(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[str, list[dict]]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _lists(inner, (*keys, key))
    elif isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        yield " ".join(keys), value


def _titles_of_data(lists: dict[str, list[dict]], knows: Recogniser) -> list[str]:
    """The longest list's, and those of the lists that have all its known fields, or most of its fields and no other."""
    fields = {title: set().union(*records) for title, records in lists.items()}
    usual = fields[max(lists, key=lambda title: len(lists[title]))] if lists else set()
    known = set(filter(knows, usual)) or usual
    return [title for title, own in fields.items() if own >= known or (own <= usual and 2 * len(own) >= len(usual))]


def _as_table(records: list[dict]) -> pl.DataFrame:
    """All as text. A nested key goes by its own name where no other has that."""
    import pandas as pd

    flat = pd.json_normalize(records).convert_dtypes().astype("string")
    leaves = [str(path).rsplit(".", 1)[-1] for path in flat.columns]
    counts = Counter(leaves)
    flat.columns = [leaf if counts[leaf] == 1 else path for path, leaf in zip(flat.columns, leaves, strict=True)]
    return pl.from_pandas(flat)


def sheets(member: Member, source: TableSource, reading: Reading, knows: Recogniser) -> Iterator[Sheet]:
    with member.open() as stream:
        content = stream.read(MAX_BYTES + 1)
    refuse_past(MAX_BYTES, len(content), member.name)
    try:
        if member.suffix == ".json":
            document = json.loads(content)
        else:
            document = [json.loads(line) for line in content.splitlines() if line.strip()]
    except (ValueError, RecursionError) as error:
        raise UserError(f"{member.name} is not JSON ({error}). With a record on each line, name it .jsonl.") from None
    if isinstance(document, dict) and document.get("type") == "FeatureCollection":
        yield from features.sheets(member, source, reading, knows)
        return
    lists = dict(_lists(document))
    titles = _titles_of_data(lists, knows)
    for title, records in lists.items():
        if title in titles:
            yield sheet_of(member.name if len(titles) == 1 else f"{member.name}/{title}", _as_table(records), title)
        else:
            reading.note(f"the list '{title}' of {member.name} is passed over: it has other fields")
