"""The assets of `voyages`."""
