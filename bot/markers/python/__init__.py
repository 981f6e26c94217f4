"""Find, skip and enable Python tests: pytest, unittest and nose."""
