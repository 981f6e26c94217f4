"""The server's queued work. A job may run twice or die midway, so each is safe to repeat."""
