"""Downloads of the sources that a project gives an address for."""
