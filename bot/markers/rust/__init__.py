"""Find, skip and enable Rust tests, for `cargo test` and nextest."""
