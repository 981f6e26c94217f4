"""Map test states to the labels that the badge, pages, digest and replies show."""

from collections.abc import Mapping

from bot.model.standing import State

# The most pressing first. A proposal changes nothing until it is merged, so it changes no label.
LABELS: dict[str, tuple[State, ...]] = {
    "broken": (State.BROKEN,),
    "flaky": (State.FLAKY, State.DISABLING),
    "skipped": (State.DISABLED, State.ENABLING),
    "watching": (State.WATCHING,),
    "suspect": (State.SUSPECT,),
    "fixed": (State.FIXED,),
    "ignored": (State.IGNORED,),
    "gone": (State.GONE,),
}
_PROPOSED: dict[str, str] = {State.DISABLING: "skip proposed", State.ENABLING: "unskip proposed"}
_IN_A_SENTENCE = {
    "watching": "watched after a fix",
    "suspect": "suspected",
    "gone": "gone from the default branch",
    "healthy": "not suspected",
}


def label_of(state: str) -> str:
    return next((label for label, states in LABELS.items() if state in states), "healthy")


def proposed_for(state: str) -> str:
    return _PROPOSED.get(state, "")


def in_a_sentence(label: str) -> str:
    """Return the words that describe a label after "it is"."""
    return _IN_A_SENTENCE.get(label, label)


def by_label(by_state: Mapping[str, int]) -> dict[str, int]:
    return {
        label: sum(by_state.get(state, 0) for state in states) for label, states in LABELS.items()
    }
