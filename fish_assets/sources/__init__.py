"""Files in, canonical tables out. Each reader yields the rows it accepts, and tells a `Reading` the rest."""
