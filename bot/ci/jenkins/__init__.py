"""Read test results from Jenkins, and start retries and reruns there."""
