"""Code that runs inside the project's own command, and tells flakybot how each runner starts.

None of it imports `bot`. `bot/runner/arming.py` copies these files into a temporary folder and
puts them in the environment, and `bot/runner/project_command.py` is the other end.
"""
