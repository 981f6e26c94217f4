"""A repository's CI, told run by run."""

from datetime import UTC, datetime, timedelta

from bot.config.triage import Triage
from bot.model.names import key_of
from bot.model.results import Ending, Kind, Outcome, Report, Result
from bot.model.runs import Origin, Repeats, Trust
from bot.model.verdicts import Call
from bot.triage.facts import to_run
from bot.triage.history import History

START = datetime(2026, 3, 2, tzinfo=UTC)
ERROR = "KeyError: 'item_7'"
OTHER = "ValueError: shapes (2,) and (3,) not aligned"


def case(number):
    return f"tests/test_m{number // 10}.py::test_{number}"


def key(number):
    return key_of(case(number))


def all_of(numbers, message=ERROR):
    return dict.fromkeys(numbers, message)


class CI:
    """Tests are numbers, ten to a file. `fails` is one of them, or a message for each."""

    def __init__(self, tests=60):
        self.tests = tests
        self.history = History(Triage())
        self.runs = []
        self.now = START

    def run(self, fails=None, *, dies=None, ending=Ending.CRASH, skips=(), kind=None, **origin):
        fails = {fails: ERROR} if isinstance(fails, int) else dict(fails or {})
        report = Report("test")
        if dies is not None:
            fails[dies] = "The process died"
            report.ending, report.died_in = ending, case(dies)
        for number in range(self.tests if dies is None else dies + 1):
            result = Result(case(number), Outcome.SKIPPED if number in skips else Outcome.PASSED)
            if number in fails:
                asserted = fails[number].startswith("assert")
                result.outcome, result.message = Outcome.FAILED, fails[number]
                result.kind = kind or (Kind.ASSERTION if asserted else Kind.ERROR)
            report.results.append(result)
        return self.report(report, **origin)

    def report(self, report, **origin):
        self.now += timedelta(hours=1)
        number = len(self.runs) + 1
        origin = {
            "provider": "upload",
            "run": str(number),
            "job": "linux",
            "commit": f"c{number}",
            "started_at": self.now,
            "finished_at": self.now,
        } | origin
        run = to_run(Origin(**origin), report)
        self.runs.append(run)
        self.history.add(run)
        return run

    def green(self, times=1, **origin):
        return [self.run(**origin) for _ in range(times)][-1]

    def pull(self, number, fails=None, **origin):
        return self.run(fails, **{"pull_request": number, "trust": Trust.BRANCH} | origin)

    def retry(self, run, fails=None, **more):
        return self.run(fails, **again(run) | more)

    def flake(self, fails, **origin):
        return self.retry(self.run(fails, **origin))

    def repeats(self, number, **counts):
        defaults = {"id": 1, "commit": "c1", "job": "linux", "trust": Trust.DEFAULT}
        self.history.add_repeats(
            Repeats(test=key(number), finished_at=self.now, **defaults | counts)
        )

    def judge(self, number, since=None):
        return self.history.judge(key(number), since)

    def call(self, number):
        return self.judge(number).call

    def roles(self, number):
        return [sighting.role for sighting in self.judge(number).sightings]

    def calls(self):
        calls = {number: self.call(number) for number in range(self.tests)}
        return {number: call for number, call in calls.items() if call is not Call.HEALTHY}


def again(run):
    """The origin of the run's next attempt."""
    names = ("run", "job", "commit", "pull_request", "trust", "author", "started_at", "env")
    return {name: getattr(run.origin, name) for name in names} | {"attempt": run.origin.attempt + 1}
