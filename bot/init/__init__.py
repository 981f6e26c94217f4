"""Inspect a project and generate its config and rerun workflow, for `flakybot init`."""
