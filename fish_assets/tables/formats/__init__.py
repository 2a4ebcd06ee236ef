"""Text, workbooks, Parquet, JSON and map layers."""
