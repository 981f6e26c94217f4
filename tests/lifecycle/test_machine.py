"""The lifecycle under any order of events, late and repeated ones included."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from bot.lifecycle.machine import OPEN, SKIPPED, TABLE, step, wants_open_issue
from bot.model.standing import Event as E
from bot.model.standing import Standing
from bot.model.standing import State as S

NOW = datetime(2026, 3, 2, tzinfo=UTC)
PEOPLE = (E.TRACKED, E.CLOSED, E.DISMISSED, E.FIX_NAMED, E.SKIP_ASKED, E.UNSKIP_ASKED)


def after(*events):
    standing = Standing()
    for event in events:
        standing = step(standing, event, NOW)
    return standing


class Life(RuleBasedStateMachine):
    """Events wait in a bag, from which any may be delivered, and delivered again."""

    def __init__(self):
        super().__init__()
        self.standing, self.now, self.bag = Standing(), NOW, []
        self.person_closed = self.skip_declined = self.unskip_declined = False

    @rule(event=st.sampled_from(E), delay=st.booleans())
    def happen(self, event, delay):
        self.bag.append(event)
        if not delay:
            self.apply(event)

    @precondition(lambda self: self.bag)
    @rule(data=st.data())
    def deliver_late_or_again(self, data):
        self.apply(data.draw(st.sampled_from(self.bag)))

    @rule(event=st.sampled_from([E.FLAKED, E.FLAKED_OFTEN, E.MARKED, E.STREAK_DONE]))
    def move_on(self, event):
        self.happen(event, delay=False)

    def apply(self, event):
        self.now += timedelta(hours=1)
        old, new = self.standing, step(self.standing, event, self.now, "abc")
        assert step(new, event, self.now, "abc").state == new.state, "a repeat moved it"
        if old.state == S.IGNORED and event not in (*PEOPLE, E.UNLISTED):
            assert new.state == S.IGNORED
        if event == E.SKIP_ASKED or (event == E.UNSKIP_ASKED and old.marked):
            self.skip_declined = False
        if event in (E.UNSKIP_ASKED, E.FIX_NAMED, E.CLOSED) or not new.marked:
            self.unskip_declined = False
        self.skip_declined |= (old.state, event) == (S.DISABLING, E.SKIP_DECLINED)
        self.unskip_declined |= (old.state, event) == (S.ENABLING, E.UNSKIP_DECLINED)
        if wants_open_issue(new):
            self.person_closed = False
        self.person_closed |= event in (E.CLOSED, E.DISMISSED, E.ISSUE_DELETED)
        self.standing = new

    @invariant()
    def none_is_disabled_without_an_open_issue_unless_a_person_chose_that(self):
        if self.standing.marked:
            assert wants_open_issue(self.standing) or self.person_closed

    @invariant()
    def the_state_agrees_with_the_marker(self):
        if self.standing.state != S.IGNORED:
            assert self.standing.marked == (self.standing.state in SKIPPED)

    @invariant()
    def a_declined_pull_request_is_not_sent_again(self):
        assert not (self.skip_declined and self.standing.state == S.DISABLING)
        assert not (self.unskip_declined and self.standing.state == S.ENABLING)

    @invariant()
    def only_a_flake_is_called_flaky(self):
        assert self.standing.flaky or self.standing.state != S.FLAKY


TestLife = Life.TestCase
TestLife.settings = settings(settings(), max_examples=60, stateful_step_count=40)


def reachable():
    """Every standing that there can be, apart from its times and counts, and where each leads."""
    leads, waiting = {}, [Standing()]
    while waiting:
        if (standing := waiting.pop()) not in leads:
            following = {event: step(standing, event, NOW) for event in E}
            leads[standing] = {
                event: replace(one, since=None, cutoff=None, relapses=0)
                for event, one in following.items()
            }
            waiting += leads[standing].values()
    return leads


def test_every_standing_has_an_exit_and_every_open_one_can_end():
    leads = reachable()
    assert {standing.state for standing in leads} == set(S)
    can_end = {standing for standing in leads if standing.state == S.FIXED}
    for _ in S:
        can_end |= {s for s, to in leads.items() if can_end.intersection(to.values())}
    for standing, to in leads.items():
        assert any(one.state != standing.state for one in to.values())
        assert standing in can_end or standing.state not in OPEN
        assert standing.marked == (standing.state in SKIPPED) or standing.state == S.IGNORED
        assert standing.flaky or standing.state != S.FLAKY


@pytest.mark.parametrize("event", [E.SKIP_DECLINED, E.CANNOT_EDIT, E.UNSKIP_ASKED])
def test_a_broken_test_that_is_not_skipped_after_all_is_still_broken(event):
    assert after(E.BROKE, E.SKIP_ASKED, event).state == S.BROKEN


def test_asking_for_a_skip_that_is_already_proposed_outranks_the_config():
    assert after(E.FLAKED, E.FLAKED_OFTEN, E.SKIP_FORBIDDEN).state == S.FLAKY
    assert after(E.FLAKED, E.FLAKED_OFTEN, E.SKIP_ASKED, E.SKIP_FORBIDDEN).state == S.DISABLING


def test_the_manual_draws_the_table():
    page = (Path(__file__).parents[2] / "docs/lifecycle.md").read_text()
    arrows = re.findall(r"^ +(\w+) --> (\w+): (.+)$", page, re.MULTILINE)
    drawn = {(a, event, b) for a, b, events in arrows for event in events.split(", ")}
    for event, b, sources in re.findall(r"^\| `([\w-]+)` \| `(\w+)` \| (.+) \|$", page, re.M):
        drawn |= {(a, event, b) for a in sources.split(", ")}

    assert drawn == {(a, event, b) for a, row in TABLE.items() for event, b in row.items()}
