"""`flakybot sync`: the server's jobs for one repository, with no server. Start with run.py."""
