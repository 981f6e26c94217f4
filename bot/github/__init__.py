"""Call GitHub's API, which no other package does. Start at `app.GitHubApp`."""
