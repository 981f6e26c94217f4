"""A comment's text -> the commands in it. docs/commands.md describes them."""

import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TypeVar

from markdown_it import MarkdownIt

from bot.model.trials import SEED_NAME, SEED_VALUE
from bot.phrasing import bare_command, is_hedged, without_pronoun

T = TypeVar("T")

NAME = "flakybot"
MOST_COMMANDS = 10
LONGEST_LINE = 1000
LONGEST_COMMENT = 65_536


class Verb(StrEnum):
    RERUN = "rerun"
    BISECT = "bisect"
    DIAGNOSE = "diagnose"
    VERIFY = "verify"
    STATUS = "status"
    HELP = "help"
    DISABLE = "disable"
    ENABLE = "enable"
    TRACK = "track"
    IGNORE = "ignore"
    FIXED_BY = "fixed-by"
    RETRY = "retry"
    LABEL = "label"


USAGE = {
    Verb.RERUN: "rerun [TEST] [1000x] [seed=VALUE] [on JOB]",
    Verb.BISECT: "bisect [TEST]",
    Verb.DIAGNOSE: "diagnose [TEST] [on JOB]",
    Verb.VERIFY: "verify",
    Verb.STATUS: "status [TEST]",
    Verb.DISABLE: "disable [TEST] [on PLATFORM]",
    Verb.ENABLE: "enable [TEST]",
    Verb.TRACK: "track TEST",
    Verb.IGNORE: "ignore [TEST]",
    Verb.FIXED_BY: "fixed-by SHA|#PR",
    Verb.RETRY: "retry [JOB, ...]",
    Verb.LABEL: "label add|remove NAME, ...",
    Verb.HELP: "help",
}


@dataclass(frozen=True, kw_only=True)
class Command:
    line: str  # as typed, after the mention
    verb: Verb
    test: str = ""
    runs: int | None = None
    seed: str | None = None
    names: tuple[str, ...] = ()  # jobs or labels
    platform: str | None = None
    remove: bool = False
    commit: str = ""
    pull: int | None = None
    repository: str = ""  # where a fix was given by its address


@dataclass(frozen=True, kw_only=True)
class Mistake:
    """A line that was meant as a command."""

    line: str
    fault: str  # templates/commands.md has the words for each
    word: str = ""
    verb: Verb | None = None  # the one that was meant, where that is clear


class _Wrong(Exception):
    def __init__(self, fault: str, word: str = "") -> None:
        self.fault, self.word = fault, word


_SPELLINGS = {
    Verb.RETRY: r"(?:re-?)?run[ -]ci",
    Verb.RERUN: r"re-run",
    Verb.FIXED_BY: r"fixed[ _]?by",
    Verb.ENABLE: r"re-?enable",
}
_VERBS = [
    (verb, re.compile(rf"(?:{pattern})(?:[:,]?(?:\s+|\Z)|(?=[\[#]))", re.I))
    for verb, pattern in [*_SPELLINGS.items(), *((verb, verb.value) for verb in Verb)]
]
# Words that may mean a command, but not surely enough to act on.
_NEAR = {
    word: verb
    for verb, words in {
        Verb.RERUN: "run test repeat reproduce check measure",
        Verb.DIAGNOSE: "debug explain investigate",
        Verb.RETRY: "restart rebuild retrigger",
        Verb.DISABLE: "skip quarantine xfail",
        Verb.IGNORE: "close dismiss forget",
        Verb.TRACK: "watch reopen report",
    }.items()
    for word in words.split()
}
_NO_SKIP = re.compile(r"(?:do not|don['\u2019]?t|never|stop) (?:skip|disabl|quarantin)", re.I)
_PLATFORM = re.compile(
    r"(?:\A|\s)(?:only\s+|just\s+)?(?:on|for)\s+`?(?:(?P<windows>win(?:dows|32)?)|(?P<linux>linux|ubuntu)"
    r"|(?P<macos>mac ?os|mac|osx|darwin))(?:-[\w.]+)?`?(?:\s+only)?\Z",
    re.I,
)
# What a sentence about the bot, or a kind word to it, goes on with.
_PROSE = re.compile(
    r"(?:is|was|has|had|does|did|can|could|will|would|should|may|might|must|and|or|but|also|just|"
    r"already|still|never|always|now|only|i|we|you|it|this|that|the|what|why|how|good|nice|great|"
    r"thank|thx|ty|sorry|no|yes|ok|okay|said|got|found|made|ran|thought|\w+(?:ed|ly|[^su]s))\b"
    r"|\w+['\u2019]|[^a-z]",
    re.I,
)
_WORD = re.compile(
    r"""(`+)(.+?)\1(?!`)|["\u201c](.+?)["\u201d](?!\S)|'(.+?)'(?!\S)|((?:\[[^\[\]]*\]|\S)+)"""
)
_THE_PULL = re.compile(r"(?:(?:the|my) )?(?:pr|pull request|branch|(?:new )?tests?)?", re.I)
_NUMBER = r"(-?\d[\d,_]{0,30}k?)"
_COUNT = re.compile(rf"[x\xd7]{_NUMBER}|{_NUMBER}(?:[x\xd7]|times|runs)?", re.I | re.A)
_SEED = re.compile(f"(?:(?:{SEED_NAME})=)?{SEED_VALUE}", re.A)
_NAMED_SEED = re.compile(r"[\w-]*seed[\w-]*=.*", re.I)
_FIX = re.compile(
    r"(?:https?://[^/\s]+/(?P<repository>[^/\s]+/[^/\s]+)/(?:pull|commit)/|(?:pr ?)?#?)"
    r"(?P<name>[0-9a-f]{1,64})(?:[/#?]\S*)?",
    re.I | re.A,
)
_HIDDEN = re.compile(r"(?<!`)(`++)(?:.{1,2000}?)(?<!`)\1(?!`)|<!--.{0,2000}?-->", re.S)
_MARKDOWN = MarkdownIt("commonmark").disable("inline")


def read_comment(body: str, slug: str = NAME) -> list[Command | Mistake]:
    """One for each line that starts with the bot's name, outside quotes and code."""
    names = "|".join(map(re.escape, (NAME, slug)))
    mention = re.compile(rf"@(?:{names})(?:\[bot\])?(?:[:,]\s*|\s+|\Z)", re.I)
    found = (mention.match(line) for line in _own_lines(body[:LONGEST_COMMENT]))
    read = (_read_line(match.string[match.end() :]) for match in found if match)
    commands = list(dict.fromkeys(filter(None, read)))
    if len(commands) > MOST_COMMANDS:
        return [Mistake(line="", fault="too-many")]
    return commands


def _own_lines(body: str) -> Iterator[str]:
    quoted = 0
    for token in _MARKDOWN.parse(body.removeprefix("\ufeff")):
        if token.tag == "blockquote":
            quoted += token.nesting
        elif token.type == "inline" and not quoted and "@" in token.content:
            # A code span or an HTML comment may run on over a line's start.
            text = _HIDDEN.sub(lambda hidden: hidden[0].replace("\n", " "), token.content)
            yield from map(str.strip, text.split("\n"))


def _read_line(line: str) -> Command | Mistake | None:
    if len(line) > LONGEST_LINE:
        is_meant = any(pattern.match(line) for _, pattern in _VERBS)
        return Mistake(line=line[:80], fault="too-long") if is_meant else None
    if not line.rstrip(".!? \t"):
        return Command(line=line, verb=Verb.HELP)
    text, is_request = bare_command(line)
    for verb, pattern in _VERBS:
        if said := pattern.match(text):
            try:
                return _with_arguments(Command(line=line, verb=verb), text[said.end() :].strip())
            except _Wrong as wrong:
                return Mistake(line=line, fault=wrong.fault, word=wrong.word, verb=verb)
    return _unknown(line, text.split(), is_request) if text else None


def _unknown(line: str, words: Sequence[str], is_request: bool) -> Mistake | None:
    if _NO_SKIP.match(" ".join(words)):
        return Mistake(line=line, fault="unknown", word=" ".join(words[:3]), verb=Verb.ENABLE)
    close = difflib.get_close_matches(words[0].lower(), [*Verb, *_NEAR], n=1, cutoff=0.7)
    is_slip = close and (len(words) <= 2 or not _PROSE.match(words[0]))
    if not (is_slip or is_request) and (_PROSE.match(words[0]) or len(words) > 4):
        return None
    meant = (_NEAR.get(close[0]) or Verb(close[0])) if close else None
    return Mistake(line=line, fault="unknown", word=words[0], verb=meant)


def _with_arguments(command: Command, rest: str) -> Command:
    if command.verb not in (Verb.HELP, Verb.RETRY, Verb.LABEL):
        rest = without_pronoun(rest)
    if command.verb is not Verb.HELP and is_hedged(rest):
        raise _Wrong("usage")
    match command.verb:
        case Verb.HELP:
            return command
        case Verb.RERUN | Verb.DIAGNOSE:
            return _rerun(command, rest)
        case Verb.VERIFY:
            if not _THE_PULL.fullmatch(rest):
                raise _Wrong("usage")
            return command
        case Verb.FIXED_BY:
            return _fix(command, rest.strip("`<> "))
        case Verb.RETRY:
            names = _names(rest)
            return replace(command, names=() if "all" in map(str.lower, names) else names)
        case Verb.LABEL:
            how = re.match(r"(?i)(add|remove)\b", rest)
            if not how or not (names := _names(rest[how.end() :])):
                raise _Wrong("usage")
            return replace(command, names=names, remove=how[1].lower() == "remove")
        case Verb.DISABLE if only := _PLATFORM.search(rest):
            command, rest = replace(command, platform=only.lastgroup), rest[: only.start()]
    if re.match(
        r"(?i)(?:\S*(?:_|::)\S*\s+)?(?:on|for)\s", rest
    ):  # it would act more widely than asked
        raise _Wrong("usage")
    return replace(command, test=" ".join(word for word, _ in _words(rest)))


def _words(text: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it was quoted. GitHub's editor escapes `_` and `[` in pasted text."""
    for word in _WORD.finditer(text):
        quoted = word[2] or word[3] or word[4]
        yield (quoted or re.sub(r"\\([_\[\]])", r"\1", word[5])).strip(), bool(quoted)


def _rerun(command: Command, rest: str) -> Command:
    rest = re.sub(r"(?i)(?<!\S)seed(?:\s*[=:]\s*|\s+)`?([^\s`]+)`?", r"seed=\1", rest)
    rest = re.sub(
        r"(?i)(?<!\S)(\d[\d,_]*k?)\s+(?:more\s+)?([x\xd7]|times|runs)(?!\S)", r"\1x", rest
    )
    rest = re.sub(r"(?i)(?<!\S)[x\xd7]\s+(?=\d)", "x", rest)
    rest = re.sub(r"(?i)(?<!\S)(?:for|another|about)\s+(?=\d[\d,_]*k?x)", "", rest)
    test: list[str] = []
    job: list[str] | None = None
    for typed, is_quoted in _words(rest):
        word = typed if is_quoted else typed.rstrip(",")
        count = _COUNT.fullmatch(word)
        # A job's name may hold a bare number, as in `python 3`.
        if count and not (job is not None and word.isdecimal()):
            command = replace(command, runs=_once(command.runs, _count(count), word))
        elif _NAMED_SEED.fullmatch(word):
            command = replace(command, seed=_once(command.seed, _seed(word), word))
        elif job is None and word.lower() == "on" and not is_quoted:
            job = []
        elif word and (is_quoted or word.lower() != "with"):
            (test if job is None else job).append(word if job is None else typed)
    if job == []:
        raise _Wrong("usage")
    return replace(command, test=" ".join(test), names=(" ".join(job).rstrip(","),) if job else ())


def _once(earlier: object, value: T, word: str) -> T:
    if earlier is not None:
        raise _Wrong("twice", word)
    return value


def _count(found: re.Match[str]) -> int:
    digits = (found[1] or found[2]).lower()
    number = int(re.sub(r"[,_]", "", digits).replace("k", "000"))
    if number < 1:
        raise _Wrong("count", found[0])
    return number


def _seed(word: str) -> str:
    seed = word[5:] if word.lower().startswith("seed=") else word
    if not _SEED.fullmatch(seed):
        raise _Wrong("seed", seed)
    return seed


def _fix(command: Command, rest: str) -> Command:
    found = _FIX.fullmatch(rest)
    name = found["name"].lower() if found else ""
    command = replace(command, repository=found["repository"] or "" if found else "")
    says_pull = re.match(r"(?i)#|pr|.*/pull/", rest)
    if name.isdecimal() and len(name) < 10 and (says_pull or len(name) < 7):
        return replace(command, pull=int(name))
    if says_pull or len(name) < 7:
        raise _Wrong("usage")
    return replace(command, commit=name)


def _names(text: str) -> tuple[str, ...]:
    """`a, b` or `[a, b]`. A comma within brackets is part of a name: `test (linux, 3.12)`."""
    text = text.strip()
    text = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    names = re.findall(r"""(?:`[^`]*`|"[^"]*"|\([^()]*\)|\[[^\[\]]*\]|[^,])+""", text)
    return tuple(dict.fromkeys(filter(None, (name.strip("`\"' \t") for name in names))))
