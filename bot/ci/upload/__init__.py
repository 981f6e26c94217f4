"""Send and read results with `flakybot upload`, which works from any CI system."""
