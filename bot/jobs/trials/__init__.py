"""Run trials: have the repository's own CI rerun, bisect or probe a test."""
