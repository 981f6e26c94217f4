"""`flakybot doctor`: read-only checks of the set-up, each saying how to mend what it finds."""
