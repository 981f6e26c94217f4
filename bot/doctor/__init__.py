"""Check the server, App and repositories for `flakybot doctor`, and say how to fix each problem."""
