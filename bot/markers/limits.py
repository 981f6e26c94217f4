"""Define the limits past which a source file is refused. docs/markers.md states them."""

from bot.markers.values import CannotMark, Reason

MAX_DEPTH = 400  # levels of a syntax tree: about 100 `describe` blocks
MAX_BASES = 100  # of one class, with their own bases
MAX_ON_A_LINE = 100  # statements and declarations


def past_limit(path: str, what: str) -> CannotMark:
    return CannotMark(Reason.DOES_NOT_PARSE, f"{path} is not read: {what}")


def too_deep(path: str, line: int) -> CannotMark:
    return past_limit(path, f"line {line} is nested more than {MAX_DEPTH} levels deep")


def too_many_bases(path: str, name: str) -> CannotMark:
    return past_limit(path, f"{name} inherits from more than {MAX_BASES} classes")
