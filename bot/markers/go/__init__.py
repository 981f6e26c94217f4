"""Find, skip and enable Go tests and Ginkgo specs."""
