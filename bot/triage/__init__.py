"""Judge from CI runs whether tests are flaky or broken. Uses no clock, network or database."""
