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


def _longest_list(value: Any) -> list[dict]:
    if isinstance(value, list):
        return value if all(isinstance(item, dict) for item in value) else []
    return max(map(_longest_list, value.values()), key=len, default=[]) if isinstance(value, dict) else []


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
    elif (table := _as_table(_longest_list(document))).width:
        yield sheet_of(member.name, table)
