"""`flakybot scan`: the issues that the bot would open, with no server and no write."""
