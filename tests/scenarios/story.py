"""The words that scenarios are told in."""

import re
from xml.sax.saxutils import escape, quoteattr

import yaml
from sqlmodel import select

from bot.jobs.repositories import find_repository
from bot.model.names import short_name
from bot.store.tables.tests import Test
from tests.standin import Job

FILE = "tests/test_operator.py"
TESTS = ("test_add", "test_countsketch", "test_dot", "test_norm", "test_pad", "test_slice")
SOURCE = "\n\n".join(f"def {name}():\n    assert True\n" for name in TESTS)
ERROR = "AssertionError: assert 0.31 < 0.25"


def named(tests):
    """`"test_a"`, a list of names, or names with their errors, as the last."""
    tests = [tests] if isinstance(tests, str) else tests
    return tests if isinstance(tests, dict) else dict.fromkeys(tests, ERROR)


def junit(fails=(), tests=TESTS, skips=(), seed=None):
    """A report as pytest writes it."""
    fails, cases = named(fails), []
    for name in dict.fromkeys([*tests, *fails]):
        inside = '<skipped message="skipped"/>' if name in named(skips) else ""
        if name in fails:
            error = fails[name]
            marked = error.replace("\n", "\nE       ")
            is_function = name.partition("[")[0].isidentifier()
            trace = f"def {name}():\n" * is_function + f">       check()\nE       {marked}\n\n"
            trace += f"{FILE}:7: {error.split(':')[0]}"
            inside = f"<failure message={quoteattr(error)}>{escape(trace)}</failure>"
            if seed:
                line = f"Error seen with seeded test, use MXNET_TEST_SEED={seed} to reproduce."
                inside += f"<system-out>{line}</system-out>"
        head = f'classname="tests.test_operator" name={quoteattr(name)} time="0.2"'
        cases.append(f"<testcase {head}>{inside}</testcase>")
    return f'<testsuites><testsuite name="pytest">{"".join(cases)}</testsuite></testsuites>'


def job(name="linux", fails=(), seed=None, tests=TESTS, skips=(), **more):
    """A job that uploads its report."""
    artifacts = {f"junit-{name}": {"junit.xml": junit(fails, tests, skips, seed)}}
    return Job(name, "failure" if fails else "success", artifacts=artifacts, minutes=10, **more)


class Story:
    """Everything that the stand-in's repository has, and more."""

    def __init__(self, world, name="acme/shop", files=None, **options):
        files = {FILE: SOURCE, "README.md": "A shop\n"} if files is None else files
        earlier = len(world.github.outbox)
        repo = world.github.create_repo(name, files, **options)
        if world.bot:  # the demo's is in other processes, and hears of the installation as usual
            # Without the installation's event, so without a backfill: see onboarding.py for that.
            del world.github.outbox[earlier:]
            find_repository(world.bot, name)
        vars(self).update(world=world, bot=world.bot, repo=repo, settle=world.settle)
        vars(self).update(wait=world.wait)
        world.settle()

    def __getattr__(self, name):
        return getattr(self.repo, name)

    def __setattr__(self, name, value):
        setattr(self.repo, name, value)

    def run_steps(self, *steps):
        self.world.make_due(self.repo.id, *steps)
        self.settle()

    def configure(self, **config):
        self.push({".github/flakybot.yml": yaml.safe_dump(config)})

    def push(self, files=None, message="Change something", **options):
        """A commit, by default one that changes nothing of importance."""
        sha = self.repo.commit(files or {"NEWS": f"{self.repo.head}\n"}, message, **options)
        self.settle()
        return sha

    def run(self, *jobs, **where):
        """A run of these jobs, half an hour after whatever came before."""
        self.world.skip(minutes=30)
        run = self.repo.ci(*jobs, **where)
        self.settle()
        return run

    def ci(self, sha=None, *, fails=(), seed=None, skips=(), on="linux", **where):
        return self.run(job(on, fails, seed, skips=skips), sha=sha, **where)

    def retry(self, run, *jobs, **options):
        """Re-run it; by default its failed jobs, which now pass."""
        self.world.skip(minutes=30)
        asked = run.status == "queued"  # by the bot
        last = run.attempts[-2 if asked else -1]
        jobs = jobs or [job(one.name) for one in last.jobs if one.conclusion == "failure"]
        if asked:
            run.finish(*jobs)
        else:
            run.rerun(*jobs, **options)
        self.settle()
        return run

    def flake(self, fails="test_countsketch", sha=None, **options):
        """A run that fails, and passes on its retry."""
        return self.retry(self.ci(sha, fails=fails, **options))

    def flaky(self, test="test_countsketch", **options):
        """The issue that a flake on the default branch opens."""
        self.flake(test, **options)
        return self.issue_for(next(iter(named(test))))

    def greens(self, count, **options):
        for _ in range(count):
            self.ci(**options)

    def merge_fix(self, closes, files=None):
        body = f"Fixes #{closes.number}"
        pull = self.repo.open_pull(files or {"fix.txt": f"{self.repo.head}\n"}, body=body)
        self.settle()
        sha = pull.merge()
        self.settle()
        return sha

    def say(self, where, text, by="maintainer"):
        """Comment, and return the bot's answer if it gave one."""
        before = len(where.comments) + 1
        where.comment(text, by=by)
        self.settle()
        return next((c for c in where.comments[before:] if c.author == self.github.bot), None)

    def titled(self, start):
        return [issue for issue in self.repo.issues if issue.title.startswith(start)]

    @property
    def accusations(self):
        """The issues about tests."""
        return self.titled(("Flaky test: ", "Broken test: "))

    def issue_for(self, test):
        """The latest one."""
        return [issue for issue in self.accusations if test in issue.title][-1]

    def state_of(self, test):
        with self.bot.db.read() as session:
            rows = session.exec(select(Test).filter_by(repository_id=self.repo.id)).all()
        return next((row.state for row in rows if short_name(row.name) == test), "healthy")

    def steady(self, text):
        """`text` for a snapshot: without the addresses, ids and hashes that vary."""
        text = text.replace(self.github.url, "https://github.test")
        text = text.replace(self.world.url, "https://flakybot.test")
        text = re.sub(r"(?<=flakybot:v1 )\w+( [\w+/=]+)?", "NONCE", text)
        text = re.sub(r"\b[0-9a-f]{40}\b|(?<=`)[0-9a-f]{7}(?=`)", "SHA", text)
        return re.sub(r"\b(run |runs/|job/|jobs/|issuecomment-)\d+", r"\1ID", text)

    def transcript(self, issue):
        """All that a person sees on an issue or a pull request, for a snapshot."""
        head = f"# {issue.title}\n{issue.state}; labels: {', '.join(issue.labels)}\n\n{issue.body}"
        comments = [f"--- {comment.author}\n{comment.body}" for comment in issue.comments]
        return self.steady("\n\n".join([head, *comments]))
