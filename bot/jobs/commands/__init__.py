"""The commands that people give the bot in comments."""
