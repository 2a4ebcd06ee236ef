"""Any table: its files, formats, numbers and times."""
