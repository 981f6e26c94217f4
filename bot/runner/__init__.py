"""Rerun, bisect and diagnose tests, in CI or on a laptop, with no server or database."""
