"""The assets of `monitoring`."""
