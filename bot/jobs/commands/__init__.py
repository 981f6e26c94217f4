"""Carry out the commands that people give the bot in comments."""
