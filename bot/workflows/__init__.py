"""Reads the workflow files of GitHub Actions. Pure."""
