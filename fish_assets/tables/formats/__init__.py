"""Text, workbooks and Parquet."""
