"""Count what flaky tests cost, and report it in the weekly digest and the status issue."""
