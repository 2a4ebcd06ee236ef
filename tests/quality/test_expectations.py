from hypothesis import given
from hypothesis import strategies as st

from fish_assets.quality.expectations import broken_rules
from fish_assets.quality.schema import Rule

NAMES, BOUNDS = st.sampled_from("abc"), st.sampled_from([(0, None), (None, 1), (0, 0), (-1, 2)])


@given(
    st.lists(st.tuples(NAMES, BOUNDS), min_size=1, max_size=5),
    st.lists(st.dictionaries(NAMES, st.integers(-3, 3), min_size=1), min_size=1, max_size=4),
)
def test_each_partition_gets_just_the_rules_that_its_own_measures_break(bounds, measures):
    rules = [Rule(name, str(number), *own) for number, (name, own) in enumerate(bounds)]

    def breaks(value, rule):
        return (rule.low is not None and value < rule.low) or (rule.high is not None and value > rule.high)

    expected = [[rule for rule in rules if rule.measure in own and breaks(own[rule.measure], rule)] for own in measures]
    assert broken_rules(rules, measures) == expected
