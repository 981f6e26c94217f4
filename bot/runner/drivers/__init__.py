"""Find and run single tests, with one driver for each supported test runner."""
