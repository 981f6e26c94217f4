"""Making GitHub's issues and comments say what the database says they should."""
