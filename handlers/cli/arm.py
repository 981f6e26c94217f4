from bot.runner.in_ci import arm


def command() -> None:
    """Hook the test steps that follow, inside a rerun workflow on GitHub Actions.

    Reads FLAKYBOT_REQUEST and FLAKYBOT_SHARD. The trial is made when one of those steps starts the
    test's runner, and `flakybot perform` then collects the answer.
    """
    print(arm())
