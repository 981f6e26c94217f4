"""Run tests for flakybot inside the project's own Python: 3.9 or later, with pytest 7 or later.

It imports nothing else, not even `bot`. The other end is bot/runner/drivers/worker.py.
"""
