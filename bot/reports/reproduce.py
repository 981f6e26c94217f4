"""Build the shell command that reproduces a failed test, with its seeds.

It is built from fields, never copied from a log.
"""

import re
import shlex
from collections.abc import Sequence

from bot.model.frameworks import framework_named
from bot.model.names import with_path, without_case, without_group
from bot.model.redaction import MARK
from bot.model.results import Seed, usable_seeds
from bot.reports.seeds import LINES, Scope, lines_named

_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_FLAG = re.compile(r"--?[A-Za-z][\w.-]*", re.ASCII)


def reproduce(
    test: str, framework: str, file: str | None, seeds: Sequence[Seed], *, died: bool = False
) -> str | None:
    """Return the command that runs a test again, or None if none can be built.

    Of two seeds with one name, the first counts.

    A test that `died` may have its name from Python's dump, which leaves out any class.

    If a seed shuffled the tests, this one may pass alone. A second command then follows, which runs
    them all in that order.
    """
    if MARK in test or "…" in test:
        test = without_case(test)
    row = framework_named(framework)
    if not row.command or not test or re.match(r"-|@(?![\w@.~+-]*//)", test):
        return None
    usable = _usable(seeds, framework)
    whole_file = any(_scope(seed) is Scope.MODULE for seed in usable)
    if not (words := row.command(test, file, whole_file)):
        return None
    if any(MARK in word for word in words):  # the runner would find no test of that name
        return None
    if died and row.dump_hides_class and (function := re.fullmatch(r"([^:]+)::(\w+)", words[-1])):
        words[-1:] = [function[1], "-k", function[2]]
    commands = [words]
    lines = (line for seed in usable for line in lines_named(seed.name, framework))
    if row.shuffled_with and any(line.shuffles for line in lines):
        commands.append(row.shuffled_with(test, file))
    return " && ".join(dict.fromkeys(_with_seeds(words, usable, framework) for words in commands))


def through_flakybot(
    test: str, framework: str, file: str | None, seeds: Sequence[Seed], times: int
) -> str | None:
    """Return the `flakybot rerun` command, which also runs a test that flakybot has skipped.

    None if it cannot do what `reproduce` would, as when a seed needs other tests to run too.
    """
    if MARK in test or "…" in test:
        test = without_case(test)
    usable = _usable(seeds, framework)
    lines = (line for seed in usable for line in lines_named(seed.name, framework))
    if (
        not framework_named(framework).driver
        or test.startswith("-")
        or MARK in test
        or list(usable_seeds(usable)) != usable
        or any(line.shuffles or line.scope is Scope.MODULE for line in lines)
    ):
        return None
    test = with_path(without_group(test), file) if file and file.endswith(".py") else test
    pinned = (word for seed in usable for word in ("--seed", f"{seed.name}={seed.value}"))
    return shlex.join(["flakybot", "rerun", test, f"{times}x", *pinned])


def _with_seeds(words: list[str], seeds: Sequence[Seed], framework: str) -> str:
    row, variables = framework_named(framework), []
    for seed in seeds:
        if _VARIABLE.fullmatch(seed.name) and row.variable_flag:
            words.append(f"{row.variable_flag}={seed.name}={seed.value}")
        elif _VARIABLE.fullmatch(seed.name):
            variables.append(f"{seed.name}={shlex.quote(seed.value)}")
        elif not row.runs_programs:
            needs = [flag for line in lines_named(seed.name, framework) for flag in line.needs]
            at = 2 if row.flags_come_first else len(words)
            words[at:at] = [*needs, f"{seed.name}={seed.value}"]
        elif seed.name == "--gtest_random_seed":
            variables.append(f"GTEST_SHUFFLE=1 GTEST_RANDOM_SEED={shlex.quote(seed.value)}")
    return " ".join([*variables, shlex.join(words)])


def _scope(seed: Seed) -> Scope:
    return next((line.scope for line in LINES if line.name == seed.name), Scope.OWN)


def _usable(seeds: Sequence[Seed], framework: str) -> list[Seed]:
    chosen: dict[str, Seed] = {}
    for seed in seeds:
        is_settable = _VARIABLE.fullmatch(seed.name) or _FLAG.fullmatch(seed.name)
        # Any repository may call its own flag --seed.
        is_own = seed.name == "--seed" or _scope(seed) is Scope.OWN
        if is_settable and (is_own or lines_named(seed.name, framework)):
            chosen.setdefault(seed.name, seed)
    if "MXNET_TEST_SEED" in chosen:  # which is all that the module's seed would give
        chosen.pop("MXNET_MODULE_SEED", None)
    return list(chosen.values())
