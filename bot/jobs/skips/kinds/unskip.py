"""Define the pull request that removes a skip, so that the test runs again."""

from bot.jobs.skips.kinds.kind import Drafting, ProposalKind
from bot.jobs.source import View, target_of
from bot.markers.editing import enable
from bot.markers.values import Edit
from bot.model.standing import Event, State
from bot.store.tables.tests import Test


def _edit(_: Drafting, view: View, test: Test) -> tuple[Edit, None]:
    edit = enable(view, target_of(test))
    view.edits.update(edit.files)
    return edit, None


UNSKIP = ProposalKind(
    name="unskip",
    is_wanted=lambda test, _: test.state == State.ENABLING,
    edit=_edit,
    title=lambda names, *_: f"Enable {names} again",
    proposed_from=(State.DISABLED,),
    due=Event.STREAK_DONE,
    asked=Event.UNSKIP_ASKED,
    declined=Event.UNSKIP_DECLINED,
)
