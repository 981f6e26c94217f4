"""Parse XML and JSON test report files into test results."""
