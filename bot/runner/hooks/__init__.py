"""Intercept test runners inside the project's own command, and tell flakybot how each starts.

None of it imports `bot`. `bot/runner/arming.py` copies these files into a temporary folder and
puts them in the environment, and `bot/runner/project_command.py` is the other end.
"""
