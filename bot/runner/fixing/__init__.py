"""Fix a flaky test by rule or through a coding agent, and prove that a patch is a fix."""
