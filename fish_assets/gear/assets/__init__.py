"""The assets of `gear`."""
