"""Add and remove skip markers in test source code. `editing` is the entry point."""
