"""The assets of `effort`."""
