"""Read a repository's past CI runs, and survey its existing skips and its set-up."""
