"""`flakybot diagnose`: experiments that each change one thing, against a control."""
