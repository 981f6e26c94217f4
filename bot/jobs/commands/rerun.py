"""Carry out `rerun`, `bisect`, `diagnose` and `fix`: order a CI trial, for the reply to report."""

from bot.errors import BadInput
from bot.grammar import Command, Verb
from bot.jobs.commands.comment import CommandComment, Refusal, jobs_meant, reply
from bot.jobs.commands.named_tests import NamedTest, tests_meant
from bot.jobs.commands.states import adopt_skip
from bot.jobs.standing import apply_event
from bot.jobs.trials.plan import Code, Experiment, needs_its_polluters, order_trial
from bot.lifecycle.evidence import matches
from bot.model.frameworks import PYTHON, framework_named
from bot.model.runs import Trust
from bot.model.trials import Company, Mode
from bot.runner.seeds import read_seeds
from bot.runner.typed_names import case_of, tidy
from bot.store.skips import fix_pull
from bot.store.tables.commands import ReplyPart
from bot.store.tables.trials import ForCommand
from bot.store.tests import find_test
from bot.store.trials import find_trial, latest_by_job, open_trials

MINUTES = {Verb.DIAGNOSE: 15, Verb.FIX: 10}
MOST_AT_ONCE = 20  # trials that people have asked for, in one repository


def rerun(asked: CommandComment, command: Command) -> ReplyPart:
    bot, config = asked.bot, asked.repository.config.rerun
    key = f"command:{asked.id}:{command.line}"
    with bot.db.read() as session:
        if known := find_trial(session, asked.repository.id, key):
            return ReplyPart(trial=known.id)
    refuse_too_many(asked)
    runs = command.runs or min(config.default_runs, config.max_runs)
    if runs > config.max_runs:
        raise Refusal("too_many_runs", runs=runs, most=config.max_runs)
    try:
        read_seeds([command.seed] if command.seed else [])
    except BadInput as error:
        raise Refusal("bad_seed", why=str(error)) from None
    is_diagnosis, is_fix = command.verb in MINUTES, command.verb is Verb.FIX
    commit, trust = (asked.default_head, Trust.DEFAULT) if is_fix else code_to_test(asked)
    named = tests_meant(asked, command.verb, command.test, commit)[0]
    job = _job(asked, command.names[0]) if command.names else None
    if is_fix:
        _refuse_unfixable(asked, named)
    events = adopt_skip(asked, named) if is_fix else []
    with bot.change(asked.repository) as (session, repository):
        test = named.row(session, repository.id)
        if is_fix and test.standing.offer:
            return reply("fix_offered", test=test, pull=fix_pull(session, test))
        for event in events:
            apply_event(session, test, event, bot.now(), by=asked.author, comment=asked.id)
        experiment = Experiment(
            mode=Mode.BISECT if command.verb is Verb.BISECT else Mode.RERUN,
            runs=1 if is_diagnosis else runs,
            company=Company.ORDER if needs_its_polluters(session, test) else Company.ALONE,
            job=job,
            case=test.name + case_of(tidy(command.test)),
            seed=command.seed,
            diagnose=is_diagnosis,
            fix=is_fix,
            minutes=min(MINUTES[command.verb], config.minutes) if is_diagnosis else None,
        )
        code = Code(commit, trust, asked.number if trust is not Trust.DEFAULT else None)
        kind = ForCommand(comment=asked.id)
        trial = order_trial(session, test, kind, key, code, experiment, bot.now())
    return ReplyPart(trial=trial.id)


def _refuse_unfixable(asked: CommandComment, named: NamedTest) -> None:
    if matches(named.name, asked.repository.config.ignore):
        raise Refusal("ignored_by_config", name=named.name)
    with asked.bot.db.read() as session:
        test = find_test(session, asked.repository.id, named.key)
    language = framework_named(test.framework).language if test else None
    if language not in (None, PYTHON) or not (named.path or ".py").endswith(".py"):
        raise Refusal("no_rules", name=named.name)


def refuse_too_many(asked: CommandComment) -> None:
    with asked.bot.db.read() as session:
        under_way = [t for t in open_trials(session, asked.repository.id) if t.purpose == "command"]
    if len(under_way) >= MOST_AT_ONCE:
        raise Refusal("too_many_trials", most=MOST_AT_ONCE)


def code_to_test(asked: CommandComment) -> tuple[str, Trust]:
    pull = asked.pull
    if pull is None or pull.merged:
        return asked.default_head, Trust.DEFAULT
    if not pull.from_fork:
        return pull.head, Trust.BRANCH
    if not asked.repository.config.rerun.forks:
        raise Refusal("fork")
    # GitHub's time comes first: a commit's own date is whatever its author says.
    pushed_at = pull.head_pushed_at or asked.repo.git.commit(pull.head).committed_at
    if pushed_at > asked.at:
        raise Refusal("fork_moved", head=pull.head)
    return pull.head, Trust.FORK


def _job(asked: CommandComment, name: str) -> str:
    with asked.bot.db.read() as session:
        known = [row.job for row in latest_by_job(session, asked.repository.id, pulls_too=True)]
    meant = jobs_meant(name, known)
    if len(meant) > 1:
        raise Refusal("ambiguous_job", name=name, jobs=meant)
    return meant[0]
