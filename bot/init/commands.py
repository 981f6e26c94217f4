"""Finds the test command in a step's script, and puts `flakybot perform` in its place."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass

PERFORM = '"${FLAKYBOT:-flakybot}" perform --output "$answer"'

_IN_ITS_VENV = 'PATH="$(printf %s: "$PWD"/{0}/*/bin "$PWD"/{0}/*/Scripts)$PATH"'
_WORD = r"""(?:\$\{\{.*?\}\}|"[^"]*"|'[^']*'|[^\s;&|])++"""
_OPTIONS = rf"(?: -{_WORD}(?: (?!-){_WORD})??)*?"
_WRAPPER = (
    rf"(?:\w+=(?:{_WORD})?|env|time|timeout \w+|xvfb-run{_OPTIONS}"
    rf"|(?:uv|poetry|pdm|pipenv|pixi|rye|conda|mamba|micromamba) run{_OPTIONS})[ \t]+"
)
_PYTHON = rf"(?:(?:\S*/)?(?:python[\d.]*|py|pypy3?|coverage run){_OPTIONS} -[A-Za-z]*m )*"
_NOT_TESTS = r"(?!\S*(?:lint|docs?|typ(?:es?|ing)|mypy|style|format|fmt|dts|size|install|build)\b)"
_RUNNERS = {
    "pytest": rf"{_PYTHON}(?:\S*/)?py\.?test",
    "tox": rf"{_PYTHON}(?:uvx (?:--\S+ \S+ )*)?tox",
    "nox": rf"{_PYTHON}(?:uvx |pipx run )?nox",
    "plain": rf"{_PYTHON}(?:unittest|nosetests|nose2|hatch test)|go test|gotestsum|ctest"
    r"|dotnet test|cargo(?: \+\S+)? (?:test|nextest|llvm-cov)|(?:bundle exec )?rspec|node --test"
    r"|(?:npx |(?:pnpm|yarn)(?: exec)? )?(?:jest|vitest|mocha|playwright test)"
    r"|(?:\./)?(?:mvnw?|gradlew?) (?!.*(?:skipTests|-x test))"
    rf"(?:{_WORD} )*?(?:test|verify|check|build|package)"
    rf"|(?:npm|pnpm|yarn|bun){_OPTIONS}(?: run)? {_NOT_TESTS}test(?:[:-]\S+)?",
    # These run a script of the project's, which may do more than start the runner.
    "script": rf"(?:make|just|hatch run|poe|task){_OPTIONS} {_NOT_TESTS}\S*(?:test|cov)\S*"
    r"|(?:(?:ba)?sh |python[\d.]* )?\S*/(?:run[-_]?)?tests?(?:\.sh|\.py)?"
    r"|python[\d.]* (?:runtests\.py|manage\.py test)",
}
_COMMANDS = {
    kind: re.compile(
        rf"(?:^|&&|;|\bthen\b|\belse\b)[ \t]*(?P<wrappers>(?:{_WRAPPER})*)(?P<runner>{pattern})"
        rf"(?P<arguments>(?:[ \t]+{_WORD})*)(?=[\s;&|]|$)",
        re.MULTILINE,
    )
    for kind, pattern in _RUNNERS.items()
}
_RUNS_NOTHING = re.compile(
    r"--(?:version|help|collect-only|no-run|notest|install-only|list|listenvs)\b"
    r"|(?:-e|-s|--session)[ =]?\S*\b(?:lint|docs?|typing|types|mypy|style|flake8|format|package)\b"
)
# pytest's options that choose tests, report, retry or run in parallel. The others are the setting.
_NOT_THE_SETTING = re.compile(
    r"-[vqsxlrnkm]|--(?:cov|no-cov|junit|html|color|tb|durations|verbose|quiet|maxfail|exitfirst"
    r"|dist|numprocesses|maxprocesses|reruns?|only-rerun|retries|flake|force-flaky|splits?|group"
    r"|shard|num-shards|ignore|deselect|lf|ff|last-failed|report|json|alluredir|pyargs|benchmark"
    r"|codspeed|showlocals|basetemp|store)"
)


@dataclass(frozen=True)
class CiCommand:
    kind: str  # a key of `_RUNNERS`
    text: str
    before: str  # the script up to it
    wrappers: str  # such as `uv run`
    runner: str
    arguments: str

    @property
    def is_nested(self) -> bool:
        """Whether it stands in a branch or a loop, so that the script cannot be cut there."""
        opened = re.findall(
            r"(?:^|[;&] *|^ +)(?:if|for|while|until|case) ", self.before, re.MULTILINE
        )
        return len(opened) > len(re.findall(r"\b(?:fi|done|esac)\b", self.before))

    def replacement(self) -> str:
        """A script that prepares what the command would, and then runs `flakybot perform`."""
        own = re.sub(r" -- .*", "", self.arguments)
        start = f"{self.wrappers}{self.runner}"
        if self.kind == "tox":
            own = re.sub(r"^ (?:run-parallel|run|r|p)\b", "", own)
            settings = f"{start} config{own} -k set_env --colored no | grep '^ ' | grep -v HASHSEED"
            export = f'while read -r pair; do export "${{pair?}}"; done < <({settings})'
            return f"{start} run{own} --notest\n{export}\n{_IN_ITS_VENV.format('.tox')} {PERFORM}"
        if self.kind == "nox":
            return f"{start}{own} --install-only\n{_IN_ITS_VENV.format('.nox')} {PERFORM}"
        lines = []
        if folder := re.match(r"(\S+)/(?:python[\d.]*|pytest)\b", self.runner):
            lines.append(f'PATH="$(cd {folder[1]} && pwd):$PATH"')
        if self.kind == "pytest" and (options := _setting_options(self.arguments)):
            lines.append(f'export PYTEST_ADDOPTS="${{PYTEST_ADDOPTS:-}} {options}"')
        if self.runner == "go test" and (flags := re.findall(r"-race\b|-tags[= ]\S+", own)):
            lines.append(
                f"export GOFLAGS={shlex.quote(' '.join(f.replace(' ', '=') for f in flags))}"
            )
        return "\n".join([*lines, f"{self.wrappers or 'exec '}{PERFORM}"])


def find_command(script: str) -> CiCommand | None:
    """The first command of a script that runs tests."""
    script = re.sub(r"[ \t]*\\\r?\n\s*", " ", script)
    found = [
        (match, kind)
        for kind, pattern in _COMMANDS.items()
        for match in pattern.finditer(script[:20_000])
        if not _RUNS_NOTHING.search(match["arguments"])
    ]
    if not found:
        return None
    match, kind = min(found, key=lambda pair: pair[0].start())
    before = script[: match.start()].rstrip()
    text = script[match.start("wrappers") : match.end()]
    return CiCommand(kind, text, before, match["wrappers"], match["runner"], match["arguments"])


def with_recipes(script: str, makefile: Callable[[], str]) -> str:
    """With each `make TARGET` that runs tests replaced by its recipe, where that is plain shell."""

    def recipe(found: re.Match[str]) -> str:
        rule = re.search(rf"(?m)^{re.escape(found[1])} *:([^=#\n]*).*\n((?:\t.*\n?)+)", makefile())
        lines = re.sub(r"(?m)^\t[@-]*", "", rule[2]) if rule else ""
        if (
            not rule
            or re.search(r"\$[^$]", (rule[1] + lines).replace("$$", ""))
            or not find_command(lines)
        ):
            return found[0]
        return (f"make {rule[1].strip()}\n" if rule[1].strip() else "") + lines.replace("$$", "$")

    return re.sub(r"(?m)^[ \t]*make ([\w.-]+)[ \t]*$", recipe, script)


def _setting_options(arguments: str) -> str:
    words, kept = re.findall(_WORD, arguments), []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word.startswith("-") and word != "--" and not _NOT_THE_SETTING.match(word):
            is_a_path = re.search(r"/|\.py|^\.$|^tests?$", following) and word != "-c"
            has_value = "=" not in word and (len(word) == 2 or word.startswith("--"))
            takes = has_value and following and not following.startswith("-") and not is_a_path
            kept += [word, following] if takes else [word]
    return " ".join(kept).replace('"', "'")
