"""The first hour in a repository that has a past: its runs, its issues and its skips."""
