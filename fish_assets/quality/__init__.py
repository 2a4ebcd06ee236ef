"""Schemas, the rules they imply, and their evaluation by Great Expectations."""
