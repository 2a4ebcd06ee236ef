"""The assets of `grounds`."""
