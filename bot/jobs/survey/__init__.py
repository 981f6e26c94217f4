"""The backfill of a repository's earlier runs, and the survey of its skips and set-up."""
