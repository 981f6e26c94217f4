"""Parse test reports and CI logs into test results. Start at `reading.read_report`."""
