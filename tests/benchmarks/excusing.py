"""What the check does to a simulated month of pull requests that land through a merge queue.

    python -m tests.benchmarks.excusing [--seeds 1 2 3] [--pulls 20] [--skip-days 3]

200 tests run on two platforms, and 12 flake at 0.3% to 4% a run. A fifth of the pull requests
first bring a regression, half of those in a flaky test: with a new error, at another statement, or
looking just like its flake. Two in three of the last kind fail on both platforms. A proposed skip
is merged after `--skip-days`. Every decision is made by the bot's own triage and lifecycle. The
peer has no check: one retry of a pull request's run, and none in the queue. A pull request is
blocked if a person has to step in. Last, it times a real server's answer to the gate.
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import requests

from bot.config.repository import Config
from bot.lifecycle.evidence import is_known_flake
from bot.model.names import key_of
from bot.model.results import Kind, Outcome, Report, Result
from bot.model.runs import Origin, Trust
from bot.model.standing import State
from bot.scan.scan import Scan
from bot.store.tokens import make_token
from bot.triage.excuses import CodeChange, rule
from bot.triage.facts import to_run
from bot.triage.pulls import sort_failures
from tests.processes import Service
from tests.scenarios.story import TESTS as FEW
from tests.scenarios.story import Story, job, junit
from tests.scenarios.world import World

TESTS = [f"tests/test_m{n // 10}.py::test_{n}" for n in range(200)]
JOBS = ("linux", "windows")
FLAKE = ("assert 3 == 4", "assert workers == 4")
REGRESSIONS = {
    "new error": ("KeyError: 'total'", FLAKE[1]),
    "another statement": (FLAKE[0], "assert total == 4"),
    "the same look": FLAKE,
}


class Month:
    def __init__(self, seed, has_check, skip_days):
        self.rng, self.has_check, self.wait = random.Random(seed), has_check, timedelta(skip_days)
        self.rates = {test: self.rng.uniform(0.003, 0.04) for test in self.rng.sample(TESTS, 12)}
        self.scan, self.counts = Scan(Config()), Counter()
        self.now, self.runs, self.main = datetime(2026, 3, 2, tzinfo=UTC), 0, "m0"

    def tracked(self):
        return {test.key: test for test in self.scan.tests() if is_known_flake(test.standing)}

    def job(self, name, broken, **where):
        skipped = {
            key
            for key, test in self.tracked().items()
            if test.standing.state == State.DISABLING and self.now - test.standing.since > self.wait
        }
        results = []
        for test in (test for test in TESTS if key_of(test) not in skipped):
            flakes = self.rng.random() < self.rates.get(test, 0)
            error, statement = broken.get((test, name)) or (FLAKE if flakes else ("", ""))
            failure = Result(test, Outcome.FAILED, error, f">   {statement}", kind=Kind.ASSERTION)
            results.append(failure if error else Result(test, Outcome.PASSED))
        red = any(result.message for result in results)
        origin = Origin(provider="actions", job=name, finished_at=self.now, red=red, **where)
        self.scan.read([run := to_run(origin, Report("junit", results))])
        return run

    def ci(self, broken, **where):
        """Whether it lets the pull request go on, and whether known flakes alone stop it."""
        self.now, self.runs = self.now + timedelta(minutes=5), self.runs + 1
        where |= {"run": str(self.runs), "started_at": self.now}
        known = {key: test.record.signatures for key, test in self.tracked().items()}
        red = [run for name in JOBS if (run := self.job(name, broken, **where)).origin.red]
        for attempt in (2, 0):
            if not red or (
                self.has_check and rule(self.scan.history, red, known, CodeChange()).is_green
            ):
                return True, False
            is_known = all(one.test in known for run in red for one in run.failures)
            may_retry = attempt and where.get("event") == "pull_request"
            if not (may_retry and sort_failures(self.scan.history, red, known).only_flakes):
                break
            again = [self.job(run.origin.job, broken, attempt=attempt, **where) for run in red]
            red = [run for run in again if run.origin.red]
        return False, is_known and not broken

    def pull_request(self, number):
        rng, is_blocked = self.rng, False
        where = {"pull_request": number, "trust": Trust.BRANCH, "base": self.main}
        if rng.random() < 0.2:
            in_flaky = rng.random() < 0.5
            kind = rng.choice(list(REGRESSIONS)) if in_flaky else "new error"
            test = rng.choice(list(self.rates) if in_flaky else TESTS)
            on = JOBS[:1] if rng.random() < 1 / 3 else JOBS
            broken = {(test, name): REGRESSIONS[kind] for name in on}
            code = {"commit": f"bad{number}", "head": f"bad{number}", **where}
            first = self.ci(broken, event="pull_request", **code)[0]
            if self.scan.history.runs_of("actions", str(self.runs), 1)[0].failures:  # not skipped
                self.counts[kind] += 1
                self.counts[f"{kind}, excused"] += first
                self.counts[f"{kind}, merged"] += (
                    first and self.ci(broken, event="merge_group", **code)[0]
                )
        code = {"head": f"h{number}", "tree": f"t{number}", **where}
        for event in ("pull_request", "merge_group"):
            while not (outcome := self.ci({}, event=event, commit=f"c{self.runs}", **code))[0]:
                is_blocked |= outcome[1]
        self.main = f"m{number}"
        self.ci({}, event="push", commit=self.main, tree=f"t{number}")
        self.counts["blocked"] += is_blocked

    def play(self, pulls):
        start = self.now
        for number in range(1, 30 * pulls + 1):
            self.now = max(self.now, start + timedelta(days=number / pulls))
            self.pull_request(number)
        return self.counts


def gate_seconds():
    tests = [*FEW, *(f"test_{n}" for n in range(100_000 - len(FEW)))]
    report = junit("test_countsketch", tests)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        world = stack.enter_context(World(url := f"sqlite:///{folder}/bot.db"))
        world.now = datetime.now(UTC) - timedelta(days=1)  # the server goes by the real clock
        world.bot.db.migrate()
        (repo := Story(world)).flaky()
        repo.run(job(tests=tests))  # the base to compare with
        with world.bot.db.write() as session:
            token = make_token(session, repo.full_name, True, world.now)
        service = stack.enter_context(
            Service(folder, world.github.environment | {"DATABASE_URL": url})
        )
        service.serve("--workers", "0")
        times = []
        for run in range(3):
            fields = {"commit": repo.head, "job": "ci / linux", "run": run, "gate": 1}
            start = time.perf_counter()
            answer = requests.post(
                f"{service.url}/api/v1/runs",
                data=fields,
                files={"file": ("junit.xml", report)},
                headers={"Authorization": f"Bearer {token}"},
                timeout=60,
            ).json()
            times.append(time.perf_counter() - start)
            assert answer["passes"], answer
        return times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, nargs="*", default=[1, 2, 3])
    parser.add_argument("--pulls", type=int, default=20, help="a day")
    parser.add_argument("--skip-days", type=int, default=3)
    args = parser.parse_args()
    ours, peer = (
        sum((Month(seed, check, args.skip_days).play(args.pulls) for seed in args.seeds), Counter())
        for check in (True, False)
    )
    print(f"blocked by known flakes (simulation): {ours['blocked']}, peer {peer['blocked']}")
    for kind in REGRESSIONS:
        fates = (
            f"{ours[f'{kind}, excused']} passed the check, {ours[f'{kind}, merged']} the queue too"
        )
        print(f"regressions with {kind}: {ours[kind]}; {fates}")
    print("the gate, for 100,000 results:", ", ".join(f"{one:.2f} s" for one in gate_seconds()))


if __name__ == "__main__":
    main()
