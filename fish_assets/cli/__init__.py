"""The `fish-assets` command."""
