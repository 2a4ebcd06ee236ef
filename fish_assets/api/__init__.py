"""What the commands do, as functions that take paths and return tables. `fish_assets` exports them."""
