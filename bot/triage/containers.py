"""Recognise failures of a whole class or file: a crash, a timeout, a set-up, a failed import.

A report names the class or file only when it fails. It has passed when its tests ran.
"""

import re
from functools import lru_cache

from bot.model.names import key_of, without_case

_CLASS_HOOK = re.compile(
    r"(?:setUp|tearDown)(?:Class|Module)|(?:initialization|execution)Error|classMethod|TestMain"
    r"|<(?:before|after)All>|"
)
_MOCHA_HOOK = re.compile(r'"(?:before|after) (?:all|each)" hook')


@lru_cache(maxsize=8192)
def member_prefix(case: str, framework: str) -> str:
    """Return how the keys of the tests inside this id begin, or "" if the id is one test."""
    container, _, name = without_case(case).partition("::")
    if hook := _MOCHA_HOOK.search(key := key_of(case)):
        return key[: hook.start()]
    if _CLASS_HOOK.fullmatch(name) or name == container:
        return key_of(f"{container}::test").removesuffix("test")
    return f"{key} > " if framework == "vitest" else ""  # the id may be a `describe` block


@lru_cache(maxsize=8192)
def has_member(keys: frozenset[str], prefix: str) -> bool:
    return any(key.startswith(prefix) for key in keys)
