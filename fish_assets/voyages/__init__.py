"""From fixes to voyages and fishing hours. Plain functions over Polars frames, with Numba for the loops.

Every rule looks a bounded time before and after a fix, so a day computed with its neighbours' margins equals
that day computed from the whole history.
"""
