"""Names from deploy/flakybot-sync.yml, the workflow that runs the bot without a server."""

FILE = "flakybot-sync.yml"
PATH = f".github/workflows/{FILE}"
NAME = "flakybot sync"
STATE_ARTIFACT = "flakybot-state"
# Its triggers. Each runs the file as a branch of the repository has it, and never a fork's.
EVENTS = ("workflow_run", "issue_comment", "schedule", "workflow_dispatch")
