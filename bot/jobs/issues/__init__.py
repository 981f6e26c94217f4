"""Open and update the issues of flaky and broken tests. `posts` sends them to GitHub."""
