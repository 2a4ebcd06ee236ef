"""The assets, and the only code that imports Dagster.

An asset is declared with `declare.asset`. `planner` says which of its partitions are stale, `build` computes,
checks and publishes them, and `mirror` makes it a Dagster asset that reports the store's records.
"""
