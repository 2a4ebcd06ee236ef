"""Habitat rules from a concept lattice."""
