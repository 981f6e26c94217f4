from bot.workflows.settings import select_setting


def command() -> None:
    """Print the matrix values of a CI job, inside a rerun workflow.

    `flakybot init` writes this step for a job whose matrix is worked out in the run.
    """
    print(select_setting())
