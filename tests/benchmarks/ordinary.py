"""Precision and recall on a simulated ordinary repository, played through the server.

    python -m tests.benchmarks.ordinary [--seeds 1 2 3] [--pulls N]

Two packages hold the same 60 test ids. Each runs on two Pythons in two shards, which trade tests
from run to run, behind a gate job. Pull requests, two in five from forks, land through a merge
queue; halfway, the older Python is replaced. Eight tests flake: some on one Python only, and one
in the queue only. What only looks like a flake: pull requests that break a test, entries that
queue behind one, pushes that break a test until a revert or an edit, a test that needs a secret,
and outages. A test counts as accused if it ever had a "Flaky test" issue. Recall is over those
that flaked three times or more. The peer accuses an id that failed and passed on one commit.
"""

import argparse
import random
import tempfile
from collections import Counter, defaultdict
from itertools import product

from sqlmodel import select

from bot.store.tables.tests import Change, IssueRow, Test
from tests.scenarios.ordinary import enqueue, land
from tests.scenarios.story import Story
from tests.scenarios.world import World
from tests.standin import Job

PACKAGES, NAMES = ("client", "server"), [f"test_{n:02}" for n in range(60)]
ERRORS = ("assert {} == 4", "TimeoutError: no reply in {} ms", "KeyError: 'row_{}'")
SOURCE = "\n\n".join(f"def {name}():\n    assert True\n" for name in NAMES)
WORKFLOW = "on: [push, pull_request, merge_group]\njobs:\n"
WORKFLOW += "  test: {strategy: {matrix: '${{ fromJSON(vars.LEGS) }}'}}\n"
WORKFLOW += "  gate: {needs: test, if: always()}\n"


def path_of(package):
    return f"packages/{package}/tests/test_all.py"


class Simulation:
    def __init__(self, world, seed):
        self.rng = rng = random.Random(seed)
        files = dict.fromkeys(map(path_of, PACKAGES), SOURCE)
        self.repo = Story(world, files=files | {".github/workflows/ci.yml": WORKFLOW})
        self.repo.configure(disable={"auto": False}, probes={"suspects": False})
        self.pythons = ["3.9", "3.12"]
        self.tests = list(product(PACKAGES, NAMES))
        self.secret, *flaky = rng.sample(self.tests, 9)
        where = ["3.9", "3.12", "3.13", "queue", *[""] * 4]
        self.flaky = {
            test: (rng.uniform(0.004, 0.03) * (2 if only else 1), only, rng.choice(ERRORS))
            for test, only in zip(flaky, where, strict=True)
        }
        self.flaked = Counter()
        self.outcomes = defaultdict(set)  # by commit and id, for the peer
        self.homes = {}

    def jobs(self, broken, place="", only=None):
        """Every job, or on a re-run `only` these, each with the tests that it had before."""
        rng, jobs, self.seen = self.rng, [], []
        if only is None:
            self.homes = {
                test: (n + (rng.random() < 0.1)) % 2 + 1 for n, test in enumerate(self.tests)
            }
        is_outage = rng.random() < 0.015
        for package, python, shard in product(PACKAGES, self.pythons, (1, 2)):
            name, cases, red = f"test ({package}, {python}, {shard})", [], False
            if only is not None and name not in only:
                continue
            for test in (t for t in self.tests if t[0] == package and self.homes[t] == shard):
                error = self.error_of(test, broken, (python, place), is_outage)
                failure = f'<failure message="{error.format(rng.randrange(99))}"/>' if error else ""
                cases.append(
                    f'<testcase classname="tests.test_all" name="{test[1]}">{failure}</testcase>'
                )
                red |= bool(error)
                self.seen.append((test[1], bool(error)))
            report = f'<testsuite name="pytest">{"".join(cases)}</testsuite>'
            artifacts = {f"junit-{package}-{python}-{shard}": {"junit.xml": report}}
            jobs.append(Job(name, "failure" if red else "success", artifacts=artifacts, minutes=10))
        is_red = any(job.conclusion == "failure" for job in jobs)
        return [*jobs, Job("gate", "failure" if is_red else "success", checkout=False)]

    def error_of(self, test, broken, circumstances, is_outage):
        if is_outage and self.rng.random() < 0.6:
            return "ConnectionError: [Errno 111] Connection refused to db:{}"
        if test == self.secret and "fork" in circumstances:
            return "KeyError: 'API_TOKEN'"
        rate, only, error = self.flaky.get(test, (0, "", ""))
        if test not in broken and only in ("", *circumstances) and self.rng.random() < rate:
            self.flaked[test] += 1
            return error
        return broken.get(test, "")

    def noted(self, run):
        for name, failed in self.seen:
            self.outcomes[run.sha, name].add(failed)
        return run

    def run(self, broken, place="", **where):
        run = self.noted(self.repo.run(*self.jobs(broken, place), **where))
        presses = run.conclusion == "failure" and place != "fork" and self.rng.random() < 0.5
        if run.status == "queued" or presses:  # the bot, or a person, re-runs the failed jobs
            last = run.attempts[-2 if run.status == "queued" else -1]
            red = {job.name for job in last.jobs if job.conclusion == "failure"}
            self.noted(self.repo.retry(run, *self.jobs(broken, place, red)))
        return run

    def a_fault(self):
        """Changes keep breaking the same few tests, and in the same few ways."""
        return {self.rng.choice(self.tests[::9]): self.rng.choice(ERRORS)}

    def pull_request(self, number):
        rng, repo = self.rng, self.repo
        place = "fork" if rng.random() < 0.4 else ""
        author = f"author{rng.randrange(25)}"
        pull = repo.open_pull({f"src/{number}.py": "0"}, by=author, fork=bool(place))
        if rng.random() < 0.25:
            fault = self.a_fault()
            for _ in range(rng.randint(1, 2)):
                self.run(fault, place, pull=pull)
                pull.push({f"src/{number}.py": str(rng.random())}, by=author)
        if self.run({}, place, pull=pull).conclusion == "failure" and rng.random() < 0.6:
            pull.push({}, "Trigger CI", by=author)
            self.run({}, place, pull=pull)
        if rng.random() < 0.1:
            fault, ahead = self.a_fault(), repo.open_pull({f"src/{number}b.py": "0"})
            first = self.noted(enqueue(repo, ahead, *self.jobs(fault, "queue")))
            self.noted(enqueue(repo, pull, *self.jobs(fault, "queue"), onto=first.sha))
            ahead.close()
        while (
            run := self.noted(enqueue(repo, pull, *self.jobs({}, "queue")))
        ).conclusion != "success":
            pass
        land(repo, pull, run)
        self.run({})

    def bad_push(self, number):
        fault, repo = self.a_fault(), self.repo
        [(package, name)] = fault
        repo.push({f"src/push{number}.py": "0"})
        self.run(fault)
        edited = repo.read(path_of(package)).replace(
            f"{name}():\n", f"{name}():\n    n = {number}\n"
        )
        repo.push(self.rng.choice([{f"src/push{number}.py": None}, {path_of(package): edited}]))
        self.run({})

    def play(self, pulls):
        self.run({})
        for number in range(pulls):
            if number == pulls // 2:
                self.pythons = ["3.12", "3.13"]
            self.pull_request(number)
            if self.rng.random() < 0.15:
                self.bad_push(number)
            if number % 8 == 7:
                self.repo.wait(days=1)

    def accused(self):
        query = select(Test.key).join(Change).join(IssueRow, IssueRow.id == Change.issue_id)
        with self.repo.bot.db.read() as session:
            keys = set(session.exec(query.where(IssueRow.kind == "flaky")))
        return {(key.split(".")[1], key.rpartition(".")[2]) for key in keys}

    def counts(self, accused):
        """Rightly accused, accused, found, and to be found."""
        due = {test for test, times in self.flaked.items() if times >= 3}
        return Counter(
            right=len(accused & set(self.flaked)),
            accused=len(accused),
            found=len(accused & due),
            due=len(due),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--pulls", type=int, default=60)
    args = parser.parse_args()
    totals = {"flakybot": Counter(), "peer": Counter()}
    for seed in args.seeds:
        with tempfile.TemporaryDirectory() as folder, World(f"sqlite:///{folder}/bot.db") as world:
            world.bot.db.migrate()
            simulation = Simulation(world, seed)
            simulation.play(args.pulls)
            accused = simulation.accused()
        mixed = {name for (_, name), seen in simulation.outcomes.items() if len(seen) == 2}
        totals["flakybot"] += simulation.counts(accused)
        totals["peer"] += simulation.counts(set(product(PACKAGES, mixed)))
        missed = {
            test: n for test, n in simulation.flaked.items() if n >= 3 and test not in accused
        }
        jobs = sum(len(one.jobs) for run in simulation.repo.runs for one in run.attempts)
        innocent = accused - set(simulation.flaked)
        print(f"seed {seed}: {jobs} jobs; innocent {sorted(innocent)}; missed {missed}", flush=True)
    for who, n in totals.items():
        precision, recall = n["right"] / max(n["accused"], 1), n["found"] / max(n["due"], 1)
        figures = f"precision {precision:.3f} of {n['accused']}, recall {recall:.3f} of {n['due']}"
        print(f"{who} (simulation): {figures}")


if __name__ == "__main__":
    main()
