"""Read a Python project's formatter and linter settings, and lay out inserted code to match."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bot.markers.files import Files

_CONFIGS = (
    "ruff.toml",
    ".ruff.toml",
    "pyproject.toml",
    "setup.cfg",
    ".flake8",
    "tox.ini",
    ".isort.cfg",
    ".pre-commit-config.yaml",
)
_TOOLS = {
    "black": 88,
    "ruff": 88,
    "flake8": 79,
    "pycodestyle": 79,
    "isort": 79,
}  # and their default
_SECTION = re.compile(r"^\[.*|^ *- +(?:id|repo):.*", re.MULTILINE)
_LENGTH = re.compile(r"(?<![\w])(?:max[-_])?line[-_]length\W{1,6}(\d{2,3})\b")
_OWN = re.compile(r"known[-_](?:first[-_]party|local[-_]folder)\s*=\s*(\[[^\]]*\]|.*)")


@dataclass(frozen=True)
class Style:
    line_length: int | None = None  # None: the project checks no layout
    quote: str = '"'
    first_party: frozenset[str] = frozenset()
    mixes_from_imports: bool = False  # `import b` sorts after `from a import x`

    def call(
        self, indent: str, start: str, arguments: Sequence[str], step: str = "    "
    ) -> list[str]:
        """Lay out a call such as `@pytest.mark.skip(...)` in lines, as black and ruff would."""
        arguments = [
            argument.replace('"', self.quote) if "'" not in argument else argument
            for argument in arguments
        ]
        inner, joined = indent + step, ", ".join(arguments)
        if self.fits(whole := f"{indent}{start}({joined})"):
            return [whole]
        if self.fits(inner + joined):
            return [f"{indent}{start}(", inner + joined, f"{indent})"]
        comma = "," if len(arguments) > 1 else ""
        lines = [line for argument in arguments for line in self._argument(inner, argument, comma)]
        return [f"{indent}{start}(", *lines, f"{indent})"]

    def condition(self, indent: str, terms: Sequence[str], step: str) -> list[str]:
        """Return the lines of an `if` on all of the terms."""
        terms = [term.replace('"', self.quote) if "'" not in term else term for term in terms]
        inner, joined = indent + step, " and ".join(terms)
        if self.fits(whole := f"{indent}if {joined}:"):
            return [whole]
        each = [f"{inner}{'and ' * bool(at)}{term}" for at, term in enumerate(terms)]
        return [
            f"{indent}if (",
            *([inner + joined] if self.fits(inner + joined) else each),
            f"{indent}):",
        ]

    def fits(self, line: str) -> bool:
        return self.line_length is None or len(line.expandtabs(4)) <= self.line_length

    def _argument(self, indent: str, argument: str, comma: str) -> list[str]:
        """Return an argument's lines, splitting a reason that is too long before its URL."""
        words, _, address = argument.partition(" http")
        if self.fits(indent + argument + comma) or not address:
            return [indent + argument + comma]
        return [f"{indent}{words} {self.quote}", f"{indent}{self.quote}http{address}{comma}"]


def style_of(files: Files, path: str, line_length: int | None = None) -> Style:
    settings: dict[str, list[str]] = {}
    for tool, text in _sections(files, path):
        settings.setdefault(tool, []).append(text)
    # A formatter accepts only its own length, and a linter any that is shorter than its own.
    texts = {tool: "\n".join(settings[tool]) for tool in _TOOLS if tool in settings}
    tools = [tool for tool in texts if tool != "isort"] or list(texts)
    stated = [int(found[1]) for tool in tools if (found := _LENGTH.search(texts[tool]))]
    if tools and not line_length:
        is_formatted = tools[0] == "black" and not _LENGTH.search(texts["black"])
        line_length = stated[0] if stated and not is_formatted else _TOOLS[tools[0]]
    everything = "\n".join(texts.values())
    named = {word for found in _OWN.findall(everything) for word in re.findall(r"\w+", found)}
    here = (re.match(r"(?:src/)?(\w+)(?:/.*)?\.py\Z", path) for path in files.paths)
    return Style(
        line_length=line_length,
        quote="'" if re.search(r"(?:quote-style|inline-quotes)\W+single", everything) else '"',
        first_party=frozenset(named | {found[1] for found in here if found}),
        mixes_from_imports=bool(re.search(r"(?i)force.sort.within.sections\W+true", everything)),
    )


def _sections(files: Files, path: str) -> Iterator[tuple[str, str]]:
    """Yield each tool's settings, from the config files nearest to `path` first."""
    parts, present = path.split("/"), set(files.paths)
    for depth in range(len(parts) - 1, -1, -1):
        for config in (posixpath.join("", *parts[:depth], name) for name in _CONFIGS):
            if config not in present or not files.can_read([config]):
                continue
            text = files.read(config).decode("utf-8-sig", errors="replace")
            if config.endswith("ruff.toml"):
                yield "ruff", text
                continue
            heads = list(_SECTION.finditer(text))
            for head, following in zip(heads, [*heads[1:], None], strict=False):
                tool = next((tool for tool in _TOOLS if tool in head[0]), None)
                if tool := tool or ("isort" if config.endswith(".isort.cfg") else None):
                    yield tool, text[head.end() : following.start() if following else None]
