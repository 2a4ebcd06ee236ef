"""Fisheries forecasts and analyses from raw files, as Dagster assets."""
