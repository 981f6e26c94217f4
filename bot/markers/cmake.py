"""Parse a CMake file into commands, with their arguments and positions."""

import re
from dataclasses import dataclass
from functools import cached_property

from bot.markers.limits import MAX_DEPTH, too_deep
from bot.markers.text import Text
from bot.markers.values import CannotMark, Reason

_TOKEN = re.compile(
    rb"(?P<comment>#\[(?P<a>=*)\[.*?\](?P=a)\]|#[^\r\n]*)"
    rb'|\[(?P<b>=*)\[(?P<bracketed>.*?)\](?P=b)\]|"(?P<quoted>(?:[^"\\]|\\.)*+)"'
    rb'|(?P<plain>(?:[^\s()#"\\]|\\.)++)|[()"]',
    re.DOTALL,
)
_OPENERS = ("if", "foreach", "while", "function", "macro", "block")


@dataclass(frozen=True)
class Argument:
    value: str
    start: int
    end: int


@dataclass(frozen=True)
class CMakeCommand:
    name: str  # in lower case
    arguments: tuple[Argument, ...]
    first: int  # lines
    last: int
    blocks: tuple[str, ...]  # those that it stands in, outermost first

    @cached_property
    def words(self) -> list[str]:
        return [argument.value for argument in self.arguments]


def commands(text: Text) -> list[CMakeCommand]:
    found, blocks, arguments = [], list[str](), list[Argument]()
    name, depth = None, 0
    for token in _TOKEN.finditer(text.data):
        kind = next((k for k in ("bracketed", "quoted", "plain") if token[k] is not None), None)
        if token["comment"]:
            continue
        if kind and depth:
            arguments.append(Argument(text.between(*token.span(kind)), *token.span(kind)))
        elif kind == "plain" and name is None:
            name = token
        elif token[0] == b"(" and name:
            depth += 1
        elif token[0] == b")" and depth > 1:
            depth -= 1
        elif token[0] == b")" and depth and name:
            word = text.between(*name.span()).lower()
            if word.startswith("end") and word[3:] in _OPENERS:
                del blocks[-1:]
            lines = text.line_at(name.start()), text.line_at(token.start())
            found.append(CMakeCommand(word, tuple(arguments), *lines, tuple(blocks)))
            blocks += [word] if word in _OPENERS else []
            if len(blocks) > MAX_DEPTH:
                raise too_deep(text.path, lines[0])
            name, depth, arguments = None, 0, []
        else:
            name = token
            break
    if name:
        message = f"{text.path} does not parse: line {text.line_at(name.start())}"
        raise CannotMark(Reason.DOES_NOT_PARSE, message)
    return found
