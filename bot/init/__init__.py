"""What `flakybot init` finds out about a project, and writes into it."""
