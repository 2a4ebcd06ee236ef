"""Which gear a vessel is really using, from its clean tracks alone. Plain functions over frames and arrays."""
