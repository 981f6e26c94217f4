"""The lifecycle's promises as GitHub sees them, with webhooks late, repeated, reordered or lost."""

import shutil
from contextlib import ExitStack

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from bot.jobs.posts.closed_by_people import follow_issues
from bot.jobs.repositories import follow_default_branch
from bot.jobs.skip_sync import sync_skips
from bot.settings import Settings
from bot.store.database import Database
from tests.scenarios.skipping import EAGER, TEST, bot_pulls, source, with_decorator
from tests.scenarios.story import FILE, SOURCE, Story
from tests.scenarios.trials import answer, with_workflow
from tests.scenarios.world import World

FATES = st.sampled_from(["prompt", "late", "twice", "lost"])
EDITS = {
    "unmark": SOURCE,
    "mark": with_decorator(SOURCE, '@pytest.mark.skip("flaky")'),
    "delete": SOURCE.replace(TEST, "test_other"),
}


class Repository(RuleBasedStateMachine):
    def __init__(self, database_url):
        super().__init__()
        self.exits, self.held, self.person_closed = ExitStack(), [], False
        self.world = self.exits.enter_context(World(database_url))
        self.repo = with_workflow(Story(self.world), **EAGER | {"green_runs": 1})

    def teardown(self):
        try:
            self.catch_up()
        finally:
            self.exits.close()

    @property
    def open_pulls(self):
        return [pull for pull in bot_pulls(self.repo) if pull.state == "open"]

    def post(self, fate):
        outbox = self.world.github.outbox
        if fate in ("late", "twice"):
            self.held += outbox
        if fate in ("late", "lost"):
            outbox.clear()
        self.world.skip(minutes=10)
        self.world.settle()

    @initialize()
    def first_flake(self):
        self.repo.flake()

    @precondition(lambda self: source(self.repo) == SOURCE)
    @rule()
    def flake(self):
        self.repo.flake()

    @precondition(lambda self: self.open_pulls)
    @rule(merge=st.booleans(), fate=FATES)
    def answer_pull(self, merge, fate):
        pull = self.open_pulls[0]
        pull.merge() if merge and pull.mergeable else pull.close()
        self.post(fate)

    @rule(edit=st.sampled_from(sorted(EDITS)), fate=FATES)
    def edit_by_hand(self, edit, fate):
        self.repo.commit({FILE: EDITS[edit], "NEWS": self.repo.head}, edit)
        self.post(fate)

    @rule(fate=FATES)
    def close_or_reopen(self, fate):
        issue = self.repo.accusations[-1]
        self.person_closed |= issue.state == "open"
        issue.close() if issue.state == "open" else issue.reopen()
        self.post(fate)

    @precondition(lambda self: self.repo.dispatches)
    @rule(failed=st.integers(0, 1))
    def finish_probe(self, failed):
        answer(self.repo, failed)

    @rule()
    def catch_up(self):
        self.world.github.outbox += reversed(self.held)
        self.held = []
        self.world.settle()
        self.repo.run_steps(follow_issues, follow_default_branch, sync_skips)
        issue, is_marked = self.repo.accusations[-1], "pytest.mark" in source(self.repo)
        assert ("Disabled test" in issue.labels) == is_marked
        assert not is_marked or issue.state == "open" or self.person_closed
        assert all(pull.title.startswith("Enable") == is_marked for pull in self.open_pulls)

    @invariant()
    def nothing_is_doubled(self):
        assert sum(issue.state == "open" for issue in self.repo.accusations) <= 1
        assert len(self.open_pulls) <= 1


@pytest.mark.slow
def test_github_ends_up_true(tmp_path, tmp_path_factory):
    template = tmp_path / "flakybot.db"
    database = Database(Settings(database_url=f"sqlite:///{template}").database)
    database.migrate()
    database.close()

    def fresh():
        return Repository(f"sqlite:///{shutil.copy(template, tmp_path_factory.mktemp('life'))}")

    few = settings(settings(), max_examples=4, stateful_step_count=15, phases=[Phase.generate])
    run_state_machine_as_test(fresh, settings=few)
