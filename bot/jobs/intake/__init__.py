"""Results coming in: from Actions, Jenkins and uploads, and after downtime."""
