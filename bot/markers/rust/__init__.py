"""Markers for `cargo test` and nextest."""
