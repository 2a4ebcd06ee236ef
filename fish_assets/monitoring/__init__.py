"""Case work for a monitoring officer: events, the case list, and a page for any boat."""
