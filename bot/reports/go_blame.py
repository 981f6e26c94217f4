"""Work out which Go tests caused a panic, timeout or data race, and which were bystanders.

The parsers of both logs and XML use this.
"""

import re
from collections.abc import Mapping

TEST = r"(?:Test|Fuzz|Example|Benchmark)\S*"

_LATE = re.compile(rf"panic: \w+ in goroutine after ({TEST}) has completed")
_DUMP = re.compile(r"^(?:panic: |fatal error: |SIGQUIT: )(?s:.*)", re.MULTILINE)
_RACE = re.compile(r"WARNING: DATA RACE\n(?s:.*?)(?:\n *={18}|\Z)")
_RACE_NOTICE = re.compile(r"^.*race detected during execution of test", re.MULTILINE)
_COMPLAINT = re.compile(r"^[ \t]*+\w++\.go:\d+: ", re.MULTILINE)
_IN_STACK = re.compile(
    r"^[ \t]*+(?>\S+?\.((?:Test|Fuzz|Example)\w*+)[.(]).*+\n\s++\S.*_test\.go", re.MULTILINE
)


def late_test(dump: str) -> str:
    """Return the test whose goroutine outlived it and then stopped the program, or ""."""
    return found[1] if (found := _LATE.search(dump)) else ""


def listed_as_running(dump: str) -> list[str]:
    return re.findall(rf"^[ \t]*+(?<=\t\t)({TEST}) \(", dump, re.MULTILINE)


def in_stacks(dump: str) -> list[str]:
    """List the tests in a goroutine dump, apart from those that only wait for their turn."""
    stacks = (stack for stack in dump.split("\n\n") if "testing.(*T).Parallel(" not in stack)
    return [name for stack in stacks for name in _IN_STACK.findall(stack)]


def races_in(text: str) -> list[str]:
    return list(dict.fromkeys(_RACE.findall(text)))


def without_races(text: str) -> str:
    return _RACE.sub("", text)


def race_bystanders(outputs: Mapping[str, str], elsewhere: str = "") -> set[str]:
    """Return the tests that failed only because of another test's data race.

    A race fails every test that is running. `outputs` is what each failed test printed.
    """
    noticed = {name for name, text in outputs.items() if _RACE_NOTICE.search(text)}
    races = races_in("\n".join([*outputs.values(), elsewhere])) if noticed else []
    culprits = set(in_stacks("\n".join(races))) & set(map(_top, outputs))
    guilty = culprits | {
        _top(name)
        for name, text in outputs.items()
        if _COMPLAINT.search(_RACE_NOTICE.sub("", text)) or _DUMP.search(text)
    }
    innocent = set(map(_top, noticed)) - guilty if culprits else set()
    return {name for name in outputs if _top(name) in innocent}


def sort_out(outputs: Mapping[str, str]) -> tuple[set[str], dict[str, str]]:
    """Return a dead package's bystanders, and the dump for each test that is to blame.

    gotestsum reports as failed every test that the package's death left unfinished.

    Returns the bystanders, and the dump for each test that is to blame for it.
    """
    dumps = ((name, found[0]) for name, text in outputs.items() if (found := _DUMP.search(text)))
    holder, dump = next(dumps, ("", ""))
    paused = {name for name, text in outputs.items() if re.search(r"=== PAUSE \S+\s*\Z", text)}
    named = [late] if (late := late_test(dump)) else listed_as_running(dump)
    if not named and dump.startswith("panic: test timed out"):  # before Go 1.20
        active = set(in_stacks(dump))
        named = [name for name in outputs if _top(name) in active and name not in paused]
    blamed = [name for name in named or [holder] if name]
    silent = {
        name
        for name, text in outputs.items()
        if (named or name in paused)
        and not _COMPLAINT.search(text.replace(dump, ""))
        and "--- FAIL" not in text
    }
    idle = {
        name for name in silent if not any(f"{test}/".startswith(f"{name}/") for test in blamed)
    }
    return (idle if dump else set()) | race_bystanders(outputs), dict.fromkeys(blamed, dump)


def _top(name: str) -> str:
    return name.partition("/")[0]
