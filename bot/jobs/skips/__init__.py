"""Skip flaky tests by pull request, and enable them again.

bot/lifecycle/when_to_skip.py decides when a skip is due.
"""
