"""Vessel tracks, from files to clean fixes. `voyages`, `gear` and `effort` share them."""
