"""Check a pull request that says it fixes a test: under its trigger, or with its skip lifted."""

import re
from datetime import datetime
from typing import Any

from sqlmodel import Session, col, select

from bot.github.values import Pull
from bot.jobs import catalog
from bot.jobs.context import Bot
from bot.jobs.skips.drafts import can_probe
from bot.jobs.skips.probes import TRIGGER_RUNS, order_probe
from bot.lifecycle import streaks
from bot.lifecycle.machine import OPEN
from bot.model.runs import Trust
from bot.model.trials import Company
from bot.store.posts import want_comment
from bot.store.skips import live_probing
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import FixCheck, Probing
from bot.store.tables.tests import Test
from bot.store.tables.trials import Trial
from bot.store.tests import issue_numbered, tests_in, tests_of
from bot.store.trials import minutes_today
from bot.templates import say

MOST_TESTS = 5
MOST_ROUNDS = 10  # for one pull request

CLAIM = re.compile(
    r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+"
    r"(?:(?:https?://[^/\s]+/)?([\w.-]+/[\w.-]+?)(?:/issues/|#)|#|GH-)(\d{1,9})\b"
)
_NOT_SAID = re.compile(r"<!--.*?(?:-->|\Z)|```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)


def claimed_in(text: str, full_name: str) -> list[int]:
    claims = CLAIM.findall(_NOT_SAID.sub(" ", text))
    ours = (int(number) for name, number in claims if name.lower() in ("", full_name.lower()))
    return list(dict.fromkeys(ours))[:20]


def check_fix(bot: Bot, repository: Repository, number: int) -> None:
    config = repository.config
    with bot.db.read() as session:
        tests = tests_in(session, repository.id, OPEN)
        if not (
            config.probes.minutes_per_day and any(t.standing.marked or t.weakness for t in tests)
        ):
            return
    pull = bot.repo(repository).pulls.get(number)
    with bot.db.read() as session:
        if not _said_to_be_fixed(session, repository, pull) or config.dry_run:
            return
    if not can_probe(bot, repository):
        return
    with bot.change(repository) as (session, repository):
        trials = [
            _check(session, repository, pull, test, probing, bot.now())
            for test, probing in _said_to_be_fixed(session, repository, pull)
        ]
        _comment(session, repository, number)
    for trial in filter(None, trials):
        bot.enqueue(catalog.run_trial(trial=trial), repository)
    bot.enqueue(catalog.publish(), repository)


def _said_to_be_fixed(
    session: Session, repository: Repository, pull: Pull
) -> list[tuple[Test, Probing | None]]:
    if pull.state != "open" or pull.base_branch != repository.default_branch:
        return []
    numbers = claimed_in(f"{pull.title}\n{pull.body}", repository.full_name)
    issues = filter(None, (issue_numbered(session, repository.id, one) for one in numbers))
    tests = (test for issue in issues for test in tests_of(session, issue))
    pairs = ((test, live_probing(session, test)) for test in tests if test.state in OPEN)
    return [(test, probing) for test, probing in pairs if probing or test.weakness][:MOST_TESTS]


def _check(
    session: Session,
    repository: Repository,
    pull: Pull,
    test: Test,
    probing: Probing | None,
    now: datetime,
) -> int | None:
    """Order a probe of the fix if due; return the running trial's id. Later pushes wait for it."""
    which: dict[str, Any] = {
        "repository_id": repository.id,
        "pull": pull.number,
        "test_id": test.id,
    }
    check = session.exec(select(FixCheck).filter_by(**which)).first() or FixCheck(**which)
    session.add(check)
    if check.trial_id or check.commit == pull.head:
        return check.trial_id
    config, check.commit = repository.config, pull.head
    left = config.probes.minutes_per_day - minutes_today(session, repository.id, now)
    if pull.from_fork and not config.probes.forks:
        check.text = say("pulls", "fix_not_run", test=test, why="fork", config=config)
    elif check.rounds >= MOST_ROUNDS or left < 1:
        why = "budget" if left < 1 else "rounds"
        check.text = say("pulls", "fix_not_run", test=test, why=why, config=config)
    else:
        check.rounds += 1
        trigger = test.weakness.trigger if test.weakness else None
        check.text = say("pulls", "fix_running", test=test, commit=pull.head)
        check.trial_id = order_probe(
            session,
            repository,
            test,
            probing,
            f"fix:{pull.number}:{test.id}:{check.rounds}",
            now=now,
            commit=pull.head,
            trust=Trust.FORK if pull.from_fork else Trust.BRANCH,
            runs=streaks.greens_needed(probing.streak, config)
            if probing and not trigger
            else TRIGGER_RUNS,
            trigger=trigger,
            company=Company.ALONE if trigger else None,
            minutes=min(left, config.rerun.minutes),
            then=catalog.read_fix_check,
        ).id
    return check.trial_id


def read_fix_check(bot: Bot, repository: Repository, trial: int) -> None:
    with bot.change(repository) as (session, repository):
        query = select(FixCheck).filter_by(repository_id=repository.id, trial_id=trial)
        check, ended = session.exec(query).first(), session.get_one(Trial, trial)
        if check and ended.finished_at:
            test, answer = session.get_one(Test, check.test_id), ended.answer
            probing = session.get(Probing, test.id)
            check.trial_id = None
            check.text = say(
                "pulls",
                "fix_result",
                test=test,
                trial=ended,
                replays=[one for one in answer.replays if one.recorded] if answer else [],
                confidence=streaks.confidence(probing.streak, answer.runs)
                if answer and probing
                else None,
            )
            _comment(session, repository, check.pull)
    bot.enqueue(catalog.publish(), repository)
    if check:
        bot.enqueue(catalog.check_fix(number=check.pull), repository)


def _comment(session: Session, repository: Repository, number: int) -> None:
    query = select(FixCheck.text).filter_by(repository_id=repository.id, pull=number)
    if texts := session.exec(query.order_by(col(FixCheck.id))).all():
        want_comment(session, repository.id, f"fix:{number}", "\n\n".join(texts), on=number)
