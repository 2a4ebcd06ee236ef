"""The report's asset, and the account of what reached the results. It stands above the systems."""
