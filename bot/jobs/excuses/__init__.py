"""Letting a run pass that only known flakes made red: by a required check, or an upload's gate."""
