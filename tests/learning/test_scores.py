import numpy as np
import pytest

from fish_assets.learning.scores import Group, ranked_probability_score, score_rows


def test_ranked_probability_score_by_hand():
    probabilities = np.array([[1, 0, 0], [1, 0, 0], [0.2, 0.5, 0.3]])
    assert ranked_probability_score(probabilities, np.array([0, 2, 1])) == pytest.approx([0, 1, (0.04 + 0.09) / 2])


def test_an_interval_is_the_binomial_one_and_widens_when_cases_err_together():
    def width(blocks):
        hits = {"hits": np.repeat([0.0, 1.0], 200)}
        rows = score_rows(Group("m", "cv"), hits, lambda sums: {"share": sums["hits"] / sums["cases"]}, blocks)
        share, low, high = (row[-2] for row in rows)
        assert share == 0.5
        return high - low

    assert width(np.arange(400)) == pytest.approx(2 * 1.96 * 0.025, rel=0.1)
    assert width(np.arange(400) // 40) > 4 * width(np.arange(400))
