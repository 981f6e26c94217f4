"""Find the bot's own issues and pull requests again, after its database was restored or lost."""
