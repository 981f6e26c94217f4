"""Check a pull request that says it fixes a test: by the proof, or else by plain runs."""

import re
from datetime import datetime
from typing import Any

from sqlmodel import Session, col, select

from bot.github.values import Pull
from bot.jobs.context import Bot
from bot.jobs.skips.drafts import can_probe
from bot.jobs.skips.probes import TRIGGER_RUNS, order_probe
from bot.jobs.trials.plan import Code, Experiment
from bot.lifecycle import streaks
from bot.lifecycle.machine import OPEN
from bot.model.runs import Trust
from bot.model.trials import Company
from bot.store.posts import want_comment
from bot.store.skips import live_probing
from bot.store.tables.repositories import Repository
from bot.store.tables.skips import FixCheck, Probing, Proposal
from bot.store.tables.tests import Test
from bot.store.tables.trials import ForFix, Trial
from bot.store.tests import issue_numbered, tests_of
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


def check_fix(bot: Bot, repository: Repository, pull: Pull) -> None:
    with bot.db.read() as session:
        if repository.config.dry_run or _is_proven(session, repository, pull):
            return
        claimed = _said_to_be_fixed(session, repository, pull)
    if not claimed or not can_probe(bot, repository):
        return
    has_trigger = any(test.weakness for test, _ in claimed)
    base = bot.repo(repository).git.merge_base(pull.base, pull.head) if has_trigger else ""
    with bot.change(repository) as (session, repository):
        for test, probing in _said_to_be_fixed(session, repository, pull):
            _check(session, repository, pull, base, test, probing, bot.now())
        _comment(session, repository, pull.number)


def _is_proven(session: Session, repository: Repository, pull: Pull) -> bool:
    """Return whether it is the bot's own fix, to which nobody is known to have pushed."""
    query = select(Proposal).filter_by(repository_id=repository.id, branch=pull.head_branch)
    own = None if pull.from_fork else session.exec(query.filter_by(kind="fix")).first()
    return own is not None and (pull.head in own.heads or not own.heads)


def _said_to_be_fixed(
    session: Session, repository: Repository, pull: Pull
) -> list[tuple[Test, Probing | None]]:
    if pull.state != "open" or pull.base_branch != repository.default_branch:
        return []
    numbers = claimed_in(f"{pull.title}\n{pull.body}", repository.full_name)
    issues = filter(None, (issue_numbered(session, repository.id, number) for number in numbers))
    tests = (test for issue in issues for test in tests_of(session, issue))
    pairs = ((test, live_probing(session, test)) for test in tests if test.state in OPEN)
    return [(test, probing) for test, probing in pairs if probing or test.weakness][:MOST_TESTS]


def _check(
    session: Session,
    repository: Repository,
    pull: Pull,
    base: str,
    test: Test,
    probing: Probing | None,
    now: datetime,
) -> None:
    """Order a probe of the pull request's head, unless it has had one or another is running."""
    which: dict[str, Any] = {
        "repository_id": repository.id,
        "pull": pull.number,
        "test_id": test.id,
    }
    check = session.exec(select(FixCheck).filter_by(**which)).first() or FixCheck(**which)
    session.add(check)
    if check.trial_id or check.commit == pull.head:
        return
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
        needed = streaks.greens_needed(probing.streak, config) if probing else TRIGGER_RUNS
        experiment = Experiment(
            runs=TRIGGER_RUNS if trigger else needed,
            company=Company.ALONE if trigger else None,
            trigger=trigger,
            prove_since=base if trigger else "",
            minutes=min(left, config.rerun.minutes),
        )
        kind, key = ForFix(pull=pull.number), f"fix:{pull.number}:{test.id}:{check.rounds}"
        code = Code(pull.head, Trust.FORK if pull.from_fork else Trust.BRANCH)
        check.trial_id = order_probe(session, test, kind, key, code, experiment, now).id


def read_fix_checks(bot: Bot, repository: Repository, number: int) -> bool:
    """Report the probes of a pull request that have ended. Return whether it has had any probe."""
    query = select(FixCheck).filter_by(repository_id=repository.id, pull=number)
    with bot.db.read() as session:
        if not session.exec(query).first():
            return False
    with bot.change(repository) as (session, repository):
        for check in session.exec(query).all():
            trial = session.get(Trial, check.trial_id) if check.trial_id else None
            if trial and trial.finished_at:
                check.trial_id, check.text = None, _result(session, check, trial)
        _comment(session, repository, number)
    return True


def _result(session: Session, check: FixCheck, trial: Trial) -> str:
    answer, probing = trial.answer, session.get(Probing, check.test_id)
    return say(
        "pulls",
        "fix_result",
        test=session.get_one(Test, check.test_id),
        trial=trial,
        replays=[replay for replay in answer.replays if replay.recorded] if answer else [],
        confidence=streaks.confidence(probing.streak, answer.runs) if answer and probing else None,
    )


def _comment(session: Session, repository: Repository, number: int) -> None:
    query = select(FixCheck.text).filter_by(repository_id=repository.id, pull=number)
    if texts := session.exec(query.order_by(col(FixCheck.id))).all():
        want_comment(session, repository.id, f"fix:{number}", "\n\n".join(texts), on=number)
