"""Catch and effort, from files to cells and months. `grounds` and `habitat` share it."""
