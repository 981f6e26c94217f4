"""Read test results from GitHub Actions, and start retries and reruns there."""
