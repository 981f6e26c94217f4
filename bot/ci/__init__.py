"""Fetch test results from CI systems, and start retries and reruns in them."""
