"""The assets of `weight`."""
