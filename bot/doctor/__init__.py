"""`flakybot doctor`: checks that only look, and say how to mend what they find."""
