"""A comment's text -> the commands in it. docs/commands.md describes them.

A line is a command only if every word of it is understood. Any other line is a `Mistake`.
"""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TypeVar

from markdown_it import MarkdownIt

from bot.model.results import SEED_NAME, SEED_VALUE
from bot.phrasing import Phrase, without_courtesies
from bot.runner.typed_names import case_of, tidy

T = TypeVar("T")

NAME = "flakybot"
MOST_COMMANDS = 10
LONGEST_LINE = 1000
LONGEST_COMMENT = 65_536


class Verb(StrEnum):
    RERUN = "rerun"
    BISECT = "bisect"
    DIAGNOSE = "diagnose"
    FIX = "fix"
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
    Verb.FIX: "fix [TEST] [on JOB]",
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


class _NotUnderstood(Exception):
    def __init__(self, fault: str = "usage", word: str = "") -> None:
        self.fault, self.word = fault, word


_FAILED_JOBS = (
    r"(?:all )?(?:the |my )?(?:(?:failed|failing|red) (?:ci )?(?:jobs?|checks?|builds?|tests)"
    r"|ci|jobs|checks|build)"
)
_SPELLINGS = {
    Verb.RETRY: rf"(?:re-?run|run|retry) {_FAILED_JOBS}\Z|(?:re-?)?run[ -]ci"
    r"|(?:retry|retest)(?: this| it)?\Z",
    Verb.RERUN: r"re-run|run(?= .*\b(?:x\d|\d[\d,_]{0,30}k? ?(?:x|times)\b))",
    Verb.STATUS: r"(?:what(?:['\u2019]s| is) the )?status(?: of)?",
    Verb.FIXED_BY: r"(?:(?:this|it) (?:is|was) )?fixed(?:[ _]?by| in)",
    Verb.DISABLE: r"skip|quarantine",
    Verb.ENABLE: r"re-?enable|un-?(?:skip|quarantine)",
}
_VERBS = [
    (verb, re.compile(rf"(?:{pattern})(?:[:,]?(?: |\Z)|(?=[\[#]))", re.I))
    for verb, pattern in [*_SPELLINGS.items(), *((verb, verb.value) for verb in Verb)]
]
_CHANGE_NOTHING = (Verb.HELP, Verb.STATUS)

# These three only choose the reply to a line that is no command.
_NEAR = {verb.value: verb for verb in Verb} | {
    word: verb
    for verb, words in {
        Verb.RERUN: "run test repeat stress reproduce check measure",
        Verb.DIAGNOSE: "debug explain investigate",
        Verb.FIX: "repair deflake",
        Verb.RETRY: "restart rebuild retrigger",
        Verb.DISABLE: "skip quarantine mute xfail",
        Verb.ENABLE: "unskip unmute",
        Verb.IGNORE: "close dismiss forget",
        Verb.TRACK: "watch reopen report",
    }.items()
    for word in words.split()
}
_NO_SKIP = re.compile(r"(?:do not|don['\u2019]?t|never|stop) (?:skip|disabl|quarantin)\w*", re.I)
_ABOUT_THE_BOT = re.compile(
    r"(?:is|was|did|can|will|should|and|just|\w+(?:ed|[^su]s))(?:n?['\u2019]t)? (?:\S+ |this|it)"
    r"|(?:is|was|good|nice|great)\b|\W*\Z",
    re.I,
)

# Ways to say "the test of this issue". After `ignore`, a bare "this" may mean the last comment.
_THE_TEST = r"(?:this|that|the|these) (?:flaky |failing |broken )?(?:tests?|flake)"
_IT = r"this(?: one)?|it|them"
_PLATFORM = re.compile(
    r"(?:\A|,? )(?:only |just )?(?:on|for) `?(?:(?P<windows>win(?:dows|32)?)"
    r"|(?P<linux>linux|ubuntu)|(?P<macos>mac ?os|mac|osx|darwin))(?:-latest)?`?(?: only)?\Z",
    re.I,
)
_WORD = re.compile(
    r"""(`+)(.+?)\1(?!`)|["\u201c](.+?)["\u201d](?!\S)|'(.+?)'(?!\S)|((?:\[[^\[\]]*\]|\S)+)"""
)
_THE_PULL = re.compile(
    r"(?:(?:this|the|my) )?(?:pr|pull request|branch|(?:new )?tests?)|this|it|", re.I
)
_NUMBER = r"(-?\d[\d,_]{0,30}k?)"
_COUNT = re.compile(rf"[x\xd7]{_NUMBER}|{_NUMBER}(?:[x\xd7]|times|runs)?", re.I | re.A)
# A seed or a count that is spread over several words. Quoted text is matched to keep it as it is.
_OPTION = re.compile(
    r"""(?<!\S)(?:`[^`]*`|"[^"]*"|'[^']*'|seed(?: ?[=:] ?| )`?(?P<seed>[^\s`]+)`?"""
    rf"|(?:for |another )?(?P<runs>{_NUMBER}) ?(?:more )?(?:[x\xd7]|times|runs)(?![^ ,])"
    rf"|[x\xd7] (?P<times>{_NUMBER}))",
    re.I,
)
_SEED = re.compile(f"(?:(?:{SEED_NAME})=)?{SEED_VALUE}", re.A)
_NAMED_SEED = re.compile(r"[\w-]*seed[\w-]*=.*", re.I)
_FIX = re.compile(
    r"(?:https?://[^/\s]+/(?P<repository>[^/\s]+/[^/\s]+)/(?:pull|commit)/|(?:pr ?)?#?)"
    r"(?P<name>[0-9a-f]{1,64})(?(repository)(?:[/#?]\S*)?)",
    re.I | re.A,
)
_SPACES = re.compile(r"""(`[^`]*`|"[^"]*"|\[[^\[\]]*\])|\s+""")  # those in a name stay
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
    if not line.rstrip(".!? \t"):
        return Command(line=line, verb=Verb.HELP)
    phrase = without_courtesies(_SPACES.sub(lambda gap: gap[1] or " ", line[:LONGEST_LINE]))
    text = re.sub(r"\A`([^`]+)`\Z|\A`([\w -]+)`", r"\1\2", phrase.text).strip()
    for verb, pattern in _VERBS:
        if said := pattern.match(text):
            if len(line) > LONGEST_LINE:
                return Mistake(line=line[:80], fault="too-long")
            try:
                command = _with_arguments(Command(line=line, verb=verb), text[said.end() :])
            except _NotUnderstood as wrong:
                return Mistake(line=line, fault=wrong.fault, word=wrong.word, verb=verb)
            if phrase.is_doubt and verb not in _CHANGE_NOTHING:
                return Mistake(line=line, fault="question", verb=verb)
            return command
    return _unknown(line, phrase)


def _unknown(line: str, phrase: Phrase) -> Mistake | None:
    """Name the nearest command. Thanks, and a sentence about the bot, get no reply."""
    if not phrase.text or (not phrase.is_request and _ABOUT_THE_BOT.match(phrase.text)):
        return None
    if no_skip := _NO_SKIP.search(phrase.text):
        return Mistake(line=line, fault="unknown", word=no_skip[0], verb=Verb.ENABLE)
    first, *others = re.findall(r"[\w-]+", phrase.text.lower()) or [""]
    near = difflib.get_close_matches(first, _NEAR, n=1, cutoff=0.7)
    is_misspelt = bool(near)
    near += [word for word in others if word in _NEAR and word != "test"]
    meant = _NEAR[near[0]] if near else None
    return Mistake(
        line=line, fault="unknown", word=first if is_misspelt else phrase.text, verb=meant
    )


def _with_arguments(command: Command, rest: str) -> Command:
    match command.verb:
        case Verb.HELP:
            return command
        case Verb.RERUN | Verb.DIAGNOSE | Verb.FIX:
            return _rerun(command, rest)
        case Verb.VERIFY:
            if not _THE_PULL.fullmatch(rest):
                raise _NotUnderstood
            return command
        case Verb.FIXED_BY:
            return _fix(command, rest.strip("`<> "))
        case Verb.RETRY:
            names = _names(rest)
            return replace(command, names=() if rest.strip("[] ").lower() == "all" else names)
        case Verb.LABEL:
            how = re.match(r"(?i)(add|remove)\b", rest)
            if not how or not (names := _names(rest[how.end() :])):
                raise _NotUnderstood
            return replace(command, names=names, remove=how[1].lower() == "remove")
        case Verb.DISABLE:
            rest = re.sub(r"(?i)(?:\A| )for now\Z", "", rest)  # as every skip is
            if only := _PLATFORM.search(rest):
                command, rest = replace(command, platform=only.lastgroup), rest[: only.start()]
    test = _test_named(command.verb, list(_words(rest)))
    if command.verb in (Verb.DISABLE, Verb.IGNORE) and (case := case_of(tidy(test))):
        raise _NotUnderstood("case", tidy(test).removesuffix(case))
    return replace(command, test=test)


def _test_named(verb: Verb, words: list[tuple[str, bool]]) -> str:
    """Return the one test that the words name, or "" if they mean the issue's own."""
    plain = " ".join("``" if is_quoted else word.lower() for word, is_quoted in words)
    if re.fullmatch(_THE_TEST if verb is Verb.IGNORE else f"{_THE_TEST}|{_IT}", plain) or not words:
        return ""
    *before, name = (word for word, _ in words)
    is_one_name = name and " ".join(before).lower() in ("", "test", "the test")
    if not is_one_name or re.fullmatch(rf"{_IT}|that", plain):
        raise _NotUnderstood
    return name


def _words(text: str) -> Iterator[tuple[str, bool]]:
    """Yield each word, and whether it was quoted. GitHub's editor escapes `_` and `[`."""
    for word in _WORD.finditer(text):
        quoted = word[2] or word[3] or word[4]
        yield (quoted or re.sub(r"\\([_\[\]])", r"\1", word[5])).strip(), bool(quoted)


def _rerun(command: Command, rest: str) -> Command:
    test: list[tuple[str, bool]] = []
    job: list[str] | None = None
    for typed, is_quoted in _words(_OPTION.sub(_as_one_word, rest)):
        word = typed if is_quoted else typed.rstrip(",")
        count = _COUNT.fullmatch(word)
        # A job's name may hold a bare number, as in `python 3`.
        if count and not (job is not None and word.isdecimal()):
            command = replace(command, runs=_once(command.runs, _count(count), word))
        elif _NAMED_SEED.fullmatch(word):
            command = replace(command, seed=_once(command.seed, _seed(word), word))
        elif not is_quoted and word.lower() in ("", "with", "again"):
            continue
        elif job is not None:
            job.append(typed)
        elif word.lower() == "on" and not is_quoted:
            job = []
        else:
            test.append((word, is_quoted))
    if job == [] or (command.runs and command.verb is not Verb.RERUN):
        raise _NotUnderstood
    if command.seed and command.verb is Verb.FIX:
        raise _NotUnderstood
    names = (" ".join(job).rstrip(","),) if job else ()
    return replace(command, test=_test_named(command.verb, test), names=names)


def _as_one_word(option: re.Match[str]) -> str:
    if option["seed"]:
        return f"seed={option['seed']}"
    return f"{runs}x" if (runs := option["runs"] or option["times"]) else option[0]


def _once(earlier: object, value: T, word: str) -> T:
    if earlier is not None:
        raise _NotUnderstood("twice", word)
    return value


def _count(found: re.Match[str]) -> int:
    digits = (found[1] or found[2]).lower()
    number = int(re.sub(r"[,_]", "", digits).replace("k", "000"))
    if number < 1:
        raise _NotUnderstood("count", found[0])
    return number


def _seed(word: str) -> str:
    seed = word[5:] if word.lower().startswith("seed=") else word
    if not _SEED.fullmatch(seed):
        raise _NotUnderstood("seed", seed)
    return seed


def _fix(command: Command, rest: str) -> Command:
    found = _FIX.fullmatch(rest)
    name = found["name"].lower() if found else ""
    command = replace(command, repository=found["repository"] or "" if found else "")
    says_pull = re.match(r"(?i)#|pr|.*/pull/", rest)
    if name.isdecimal() and len(name) < 10 and (says_pull or len(name) < 7):
        return replace(command, pull=int(name))
    if says_pull or len(name) < 7:
        raise _NotUnderstood
    return replace(command, commit=name)


def _names(text: str) -> tuple[str, ...]:
    """`a, b` or `[a, b]`. A comma within brackets is part of a name: `test (linux, 3.12)`."""
    text = text.strip()
    text = text[1:-1] if text.startswith("[") and text.endswith("]") else text
    names = re.findall(r"""(?:`[^`]*`|"[^"]*"|\([^()]*\)|\[[^\[\]]*\]|[^,])+""", text)
    return tuple(dict.fromkeys(filter(None, (name.strip("`\"' \t") for name in names))))
