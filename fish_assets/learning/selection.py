"""Which candidate is served as `auto`."""

from collections.abc import Collection, Mapping


def best_candidate(
    losses: Mapping[str, float], baselines: Collection[str], errors: Mapping[str, float] | None = None
) -> str:
    """The candidate with the least validation loss, among those with no larger error than every baseline.

    `errors` default to the losses. A tie, or a validation without any case, goes to the first candidate.

    >>> best_candidate({"usual": 0.20, "trees": 0.18}, ["usual"])
    'trees'
    >>> best_candidate({"usual": 0.20, "trees": 0.18}, ["usual"], errors={"usual": 0.30, "trees": 0.31})
    'usual'
    """
    errors = errors or losses
    bar = min(errors[name] for name in baselines)
    return min((name for name in losses if not errors[name] > bar), key=losses.__getitem__)
