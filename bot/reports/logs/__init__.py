"""Parse test runners' console output in CI logs. One log may hold several runners' output."""
