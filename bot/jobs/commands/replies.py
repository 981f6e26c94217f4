"""Write the bot's reply to a command comment, and update it as its trials progress."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlmodel import Session

from bot.jobs.context import Bot
from bot.jobs.issues.reproducing import despite_a_skip
from bot.jobs.issues.updates import issue_links
from bot.jobs.trials.fixes import objection_to, proposed_in, proven_in
from bot.jobs.verifications import verification_text
from bot.model.results import Seed
from bot.model.runs import Trust
from bot.model.standing import Event
from bot.model.trials import Answer, Cause, Replay
from bot.reports.reproduce import reproduce
from bot.runner.seeds import OURS, spelt
from bot.store.posts import STATUS, find_post, reply_key, want_comment
from bot.store.tables.commands import CommandRow, ReplyPart
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Test
from bot.store.tables.trials import Trial
from bot.store.tests import change_by_comment, post_of
from bot.templates import BODY_LIMIT, say
from bot.triage.statistics import fisher_tail, interval, upper_bound

SHOWN_CAUSES = 5
CHANCE = 0.05


@dataclass(frozen=True)
class ShownCause:
    cause: Cause
    seeds: list[str]
    replays: list[tuple[str, Replay]]
    decides: bool | None  # whether the seed causes the failure; None if replays cannot tell


def write_reply(bot: Bot, repository: Repository, comment: int) -> None:
    with bot.change(repository) as (session, repository):
        asking = session.get(CommandRow, (repository.id, comment))
        if asking is None:  # it is past retention
            return
        room = BODY_LIMIT // max(1, len(asking.parts))
        texts = [_text(bot, session, repository, asking, part, room) for part in asking.parts]
        body, where = "\n\n---\n\n".join(dict.fromkeys(texts)), None
        if asking.locked and (where := find_post(session, repository.id, STATUS)):
            body = f"{say('commands', 'locked', asking=asking)}\n\n{body}"
        if texts:
            want_comment(
                session, repository.id, reply_key(comment), body, on=where or asking.number
            )


def _text(
    bot: Bot,
    session: Session,
    repository: Repository,
    asking: CommandRow,
    part: ReplyPart,
    room: int,
) -> str:
    if part.trial is None:
        return part.text
    trial = session.get_one(Trial, part.trial)
    values = {"trial": trial, "links": issue_links(bot, repository)}
    if trial.test_id is None:
        text = verification_text(trial, issue_links(bot, repository))
        return text if len(text) < room else say("trial", "too_long", trial=trial)
    answer = trial.answer
    if answer is None or answer.problem:
        return say("trial", "no_result", **values)
    causes = [_shown(cause, answer, trial) for cause in answer.causes]
    values |= {
        "offer": _offer(session, asking, trial) if trial.request.fix else None,
        "command": _lasting(answer.reproduce, trial),
        "interval": interval(answer.failed, answer.runs),
        "bound": upper_bound(answer.failed, answer.runs),
        "recorded": [
            (_label(replay.seeds), replay) for replay in answer.replays if replay.recorded
        ],
    }
    texts = (say("trial", "result", causes=causes[:n], **values) for n in (SHOWN_CAUSES, 1, 0))
    return next((text for text in texts if len(text) < room), None) or say(
        "trial", "too_long", trial=trial
    )


def _offer(session: Session, asking: CommandRow, trial: Trial) -> dict[str, object]:
    """Return what became of a trial's patch, for templates/fixes.md."""
    test, fix = session.get_one(Test, trial.test_id), proven_in(trial)
    post = post_of(session, test)
    return {
        "is_made": fix and change_by_comment(session, test, Event.FIX_PROVEN, asking.comment_id),
        "objection": fix and objection_to(fix, test),
        "declined": fix and proposed_in(session, test, fix),
        "issue": post and post.number,
        "here": post is not None and post.number == asking.number,
    }


def _shown(cause: Cause, answer: Answer, trial: Trial) -> ShownCause:
    own = [
        replay for replay in answer.replays if replay.seeds in cause.seeds and not replay.recorded
    ]
    if trial.trust is Trust.FORK:  # a stranger's code could have written any command
        seeds = cause.seeds[0] if cause.seeds else ()
        request = trial.request
        command = reproduce(request.test, answer.framework, request.file, seeds)
        cause = replace(cause, reproduce=command or "")
    cause = replace(cause, reproduce=_lasting(cause.reproduce, trial))
    labels = list(dict.fromkeys(filter(None, map(_label, cause.seeds))))
    replays = [(_label(replay.seeds), replay) for replay in own]
    return ShownCause(cause, labels, replays, _seed_decides(own, answer))


def _lasting(command: str, trial: Trial) -> str:
    """A reply is not edited when its test is skipped later, so its command must work then too."""
    return despite_a_skip(command, trial.commit) if trial.trust is Trust.DEFAULT else command


def _seed_decides(replays: Sequence[Replay], answer: Answer) -> bool | None:
    """Return whether the seed causes the failure.

    None if unclear, as when most seeds fail anyway.
    """
    steady = sum(replay.runs for replay in replays if replay.failed == replay.runs)
    if not steady:
        return False if replays else None
    if any(replay.failed < replay.runs for replay in replays):
        return None
    return fisher_tail(steady, steady, answer.failed, answer.runs) < CHANCE or None


def _label(seeds: Sequence[Seed]) -> str:
    """Format seeds as text.

    If the runner's own seed is present, show only that: it sets all the others.
    """
    ours = (seed.value for seed in seeds if seed.name == OURS)
    return next(ours, None) or " ".join(map(spelt, seeds))
