"""Fishing grounds: where catch rates will be low, medium or high. Plain functions over frames and arrays."""
