"""Define the pull request that skips tests, or widens a skip that proved too narrow."""

from dataclasses import replace

from bot.jobs.skips.kinds.kind import Drafting, ProposalKind
from bot.jobs.skips.scope import narrowest
from bot.jobs.source import View, target_of
from bot.markers.editing import disable, enable
from bot.markers.values import Edit
from bot.model.frameworks import framework_named
from bot.model.results import Kind
from bot.model.standing import Event, State
from bot.store.tables.skips import Marker, Reach
from bot.store.tables.tests import Test

FATAL = {Kind.CRASH, Kind.TIMEOUT, Kind.OOM}  # an xfail would not keep these from CI


def _is_wanted(test: Test, marker: Marker | None) -> bool:
    is_too_narrow = marker is not None and marker.widening == "due"
    return test.state == State.DISABLING or (test.state == State.DISABLED and is_too_narrow)


def _edit(drafting: Drafting, view: View, test: Test) -> tuple[Edit, Reach]:
    if test.standing.marked:
        view.edits.update(enable(view, target_of(test)).files)
        reach = Reach()
    else:
        with drafting.bot.history(drafting.repository) as history:
            reach = narrowest(history, test)
    can_xfail = framework_named(test.framework).has_xfail
    xfail = can_xfail and not drafting.can_probe and FATAL.isdisjoint(test.record.kinds)
    target = replace(
        target_of(test),
        cases=reach.cases,
        platform=test.standing.platform or reach.platform,
        gtest_case=reach.gtest_case,
        line_length=drafting.repository.config.house_rules.line_length,
    )
    edit = disable(view, target, drafting.issue_url, xfail=xfail)
    view.edits.update(edit.files)
    return edit, replace(reach, cases=edit.cases, platform=edit.platform)


def _title(names: str, first: Test, edit: Edit) -> str:
    what = f"{'flaky' if first.standing.flaky else 'broken'} {names}"
    return f"Mark {what} as xfail" if edit.xfail else f"Skip {what}"


SKIP = ProposalKind(
    name="skip",
    is_wanted=_is_wanted,
    edit=_edit,
    title=_title,
    proposed_from=(State.FLAKY, State.BROKEN),
    due=Event.FLAKED_OFTEN,
    asked=Event.SKIP_ASKED,
    declined=Event.SKIP_DECLINED,
)
