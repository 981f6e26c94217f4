"""Tell the story to real processes, in peace or in trouble."""

from datetime import timedelta

from tests.chaos.deployment import Deployment
from tests.chaos.outcome import outcome_of
from tests.chaos.plot import plot
from tests.chaos.trouble import Trouble

QUIET_HOURS = 2  # at the end
UPGRADE_IN = 3  # once the first issues are open
DATABASE_RESTARTS_IN = 7  # the step with the most writes


def tell(folder, repositories=1, *, postgres=None, dose=None, seed=0, release=None):
    """The outcome, and what went wrong on the way. Without `postgres` it runs on SQLite.

    `release` is a folder with an earlier release's code, which plays the first steps.
    """
    with Deployment(folder, postgres and postgres.create(), release) as deployment:
        github = deployment.github
        trouble = dose and Trouble(deployment, seed, dose, postgres)
        plots = [plot(github, f"acme/shop{number}") for number in range(repositories)]
        deployment.tick()
        deployment.settle(github.deliver)
        for step, (length, *_) in enumerate(zip(*plots, strict=True)):
            if release and step == UPGRADE_IN:
                deployment.upgrade(trouble.dice.random() if trouble else 0)
            if trouble:
                trouble.plan_step(restart_database=step == DATABASE_RESTARTS_IN)
            ways = (trouble.deliver, trouble.meddle) if trouble else (github.deliver,)
            deployment.settle(*ways)
            deployment.move_clock(length)
            deployment.tick()
            deployment.settle(*ways)
        # The status issue and the digest wait for an hour in which no other write waits its turn.
        github.faults.clear()
        for _ in range(QUIET_HOURS):
            deployment.move_clock(timedelta(hours=1))
            deployment.tick()
            deployment.settle(github.deliver)
        return outcome_of(deployment), trouble.report() if trouble else {}
