"""Keep one identity for a test that jobs spell in several ways, and two for namesakes."""

from sqlmodel import Session, select

from bot.ci.namesakes import namesakes_in
from bot.jobs.context import Bot
from bot.model.frameworks import framework_named
from bot.model.names import key_of, without_case
from bot.model.results import Report
from bot.model.runs import Run, Trust
from bot.store.tables.repositories import Repository
from bot.store.tables.tests import Test
from bot.store.tests import add_alias, find_test, methods_like, twins_of
from bot.triage.packages import Packages, within


def packages_of(bot: Bot, repository: Repository) -> Packages:
    """Return the packages that hold tests of the same name. List the files if they changed."""
    paths = repository.namesakes.splitlines()
    if not repository.files_listed:
        paths = namesakes_in(bot.repo(repository).git, repository.default_branch, paths)
        with bot.change(repository) as (_, repository):
            repository.namesakes, repository.files_listed = "\n".join(paths), True
    return Packages(paths)


def learn_spellings(session: Session, repository: Repository, run: Run, packages: Packages) -> None:
    """Add aliases for known tests that a job in another folder spells with more or less path."""
    if run.origin.trust == Trust.FORK:
        return
    dumped = {
        crash.test
        for crash in run.failures
        if crash.died and framework_named(crash.framework).dump_hides_class
    }
    for key in list(dict.fromkeys(failure.test for failure in run.failures))[:50]:
        if find_test(session, repository.id, key) is None and not packages.homes_of(key):
            twins = twins_of(session, repository.id, key)
            if not twins and key in dumped:
                twins = methods_like(session, repository.id, key)
            twins = [twin for twin in twins if not packages.homes_of(twin.key)]
            if len(twins) == 1 and twins[0].key not in run.ran:
                add_alias(session, repository, twins[0], key)


def follow_into_packages(
    session: Session, repository: Repository, run: Run, report: Report
) -> None:
    """Rename a known test to include its package, once another package has one of its name."""
    placed = [result for result in report.results if result.package]
    if not placed or run.origin.trust == Trust.FORK:
        return
    known = {
        test.key: test for test in session.exec(select(Test).filter_by(repository_id=repository.id))
    }
    for result in placed:
        test = known.get(key_of(within(result.package, result.test)))
        if test is None or key_of(test.name) != test.key:  # the latter has been followed already
            continue
        is_it = test.path == result.file if test.path else run.origin.job in test.record.jobs
        if is_it and find_test(session, repository.id, key_of(result.test)) is None:
            add_alias(session, repository, test, key_of(result.test))
            test.name, test.path = without_case(result.test), result.file
