"""Check the four parts of the proof that a patch fixes a flaky test."""
