import re
from string import Formatter

import polars as pl
import pytest
from babel.messages.pofile import read_po

from docs.make_catalogues import texts
from fish_assets.project import Project
from fish_assets.report.scores import Contest, contest
from fish_assets.words import CATALOGUES


def blanks_and_tags(text):
    return sorted(field[1:3] for field in Formatter().parse(text) if field[1] is not None), sorted(
        re.findall("<.*?>", text)
    )


@pytest.mark.parametrize("file", sorted(CATALOGUES.glob("*.po")), ids=lambda file: file.stem)
def test_a_catalogue_has_every_text_with_the_same_blanks(file):
    with file.open("rb") as stream:
        translated = {message.id: message.string for message in read_po(stream) if message.id}
    assert translated.keys() == set(texts()) and all(translated.values())
    assert not [text for text, other in translated.items() if blanks_and_tags(text) != blanks_and_tags(other)]


def test_a_language_needs_a_catalogue():
    assert Project(language="zh-CN").language == "zh"
    with pytest.raises(ValueError, match="Choose from: en, zh"):
        Project(language="xx")


@pytest.mark.parametrize(("better", "outcome"), [(0.119, "won"), (0.1, "tied"), (0.07, "lost")])
def test_a_model_stands_beside_its_strongest_baseline(better, outcome):
    rows = [("auto", "mape", 0.097), ("auto", "mape_low", 0.08), ("auto", "mape_high", 0.11)]
    rows += [("weak", "mape", 0.269), ("strong", "mape", better), ("paper", "mape", 0.01)]
    scores = pl.DataFrame(rows, ["model", "metric", "value"], orient="row").with_columns(group=pl.lit("all"), n=157)
    assert contest(scores, "mape", ["weak", "strong"], True) == Contest(0.097, better, "strong", 157, outcome)
