"""Skipping a test and bringing it back. bot/lifecycle/when_to_skip.py decides when one is due."""
