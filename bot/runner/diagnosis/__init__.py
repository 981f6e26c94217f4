"""Find why a test is flaky, for `flakybot diagnose`, by changing one condition at a time."""
