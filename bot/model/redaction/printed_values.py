"""Masks the values of printed variables, query strings and a subprocess's arguments.

Any of them can be a secret, whatever its name or shape. So each is left out unless it is of a
kind that is safe: a number, a constant, a path, a seed or a commit.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from bot.model.redaction.masks import MARK, mask_spans

STRING = r"""b?(?<!\\)(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")"""
PYTEST_REPR_LIMIT = 230  # pytest cuts the middle out of a value that is longer than 240

_SAFE = re.compile(
    r"""
      .{0,3} | [-+]?\d{1,13}(?:\.\d+)*(?:e[-+]?\d+)?[a-z]{0,2}
    | (?i:true|false|none|null|utf-?8|localhost)
    | (?:[a-z]+://)?(?:localhost|[\d.]{7,15})(?::\d+)?/?
    | (?:\.{0,2}|~|[A-Z]:)(?:[/\\]++[\w.*-]++)++[/\\]*           # a path
    | [\w.-]++(?:/[\w.*-]++)*+(?<=\.py|\.js|\.ts|\.go|\.sh|\.rs)  # a source file
    """,
    re.VERBOSE,
)
_SEED_OR_COMMIT = re.compile(
    r"(?i)seed|commit|(?<![a-z])(?:sha\d*|rev|revision|ref|head|base|git)(?![a-z])"
)
_HASH = re.compile(r"-?\d{1,40}|[0-9a-fA-F]{7,40}(?::[0-9A-F]{1,16})?")

_VARIABLE = re.compile(r"(?P<margin>[ \u2502]*+)(?P<name>[A-Za-z_@][\w@]*+)(?P<gap> ++)= (?=\S)")
_SHORT_FRAME = re.compile(r"\S.*:\d+: in \S+")  # pytest --tb=short
_PYTHON_FRAME = re.compile(r' *+File ".*", line \d+, in ')
_PART = re.compile(
    rf"""(?P<string>{STRING})(?P<is_key>(?=: ))?|(?P<unclosed>b?['"].*)"""
    r"""|(?<=\w=)(?<!testMethod=)(?!b['"])(?P<bare>[^\s'"(\[{<,)\]}>]++)(?![(\[])"""
    r"""|(?<![^\s(\[{<,])(?P<odd>[^\s'"(\[{<,)\]}>=]{8,}+)(?![=('"])"""
)
_NAME_BEFORE = re.compile(r"""(\w+)['"]?(?: *=|:) ?\Z""")
_NAME_OR_NUMBER = re.compile(r"[\w.*]++(?:[-:]\d++)?:?|[\d\WeTZj]++")
_DTYPE = re.compile(r"(?:\w+\.)?(?:u?int|b?float|complex|bool|object)\d*|nan|-?inf")

_QUERY = re.compile(r"""(?<=[\w/*])[?#](?=[\w.%\[\]-]++=)[^\s'"<>`]++""")
_PARAMETER = re.compile(r"(?<=[?#&;])([\w.%\[\]-]++)=([^&]*)")

_CALL = r"<function (?:run|call|check_call|check_output) at \w++>\("  # as pytest explains it
_ARGUMENT = rf"(?:\w{{0,20}}Path\({STRING}\)|{STRING}|[\w.-]++)"
_COMMAND_LIST = re.compile(
    r"""(?:Command '|\b(?:popen|spawn)?args(?:=|: )|\b(?:cmd|command|argv)(?:=|: )|[Cc]ommand:? """
    rf"""|{_CALL})"""
    rf"""[\[(](?P<words>(?:\s*+{_ARGUMENT}(?:,|(?=\s*+[\])])))++(?:\s*+['"].*)?)"""
)
_COMMAND_LINE = re.compile(
    r"(?:Command(?: '(?![\[(])|: ')|Command failed(?: with [\w ]{1,30}(?:\(\d+\))?)?: "
    r"|\b(?:cmdline|RAN): |\b(?:cmd: |CompletedProcess\(args=|Popen: [^\n]{1,30} args: )'"
    rf"|{_CALL}'"
    r")(?P<words>.*?)(?=' (?:returned|timed out|died)|', \w+=|'[,>)]?$|$)",
    re.MULTILINE,
)
_SHELL_WORD = re.compile(r"""(?:'[^']*+'|"[^"]*+"|\S)++""")
_STRING = re.compile(rf"""{STRING}|['"].*""")
_FLAG = re.compile(r"(?:--|-D)[\w.-]++(?:=|\Z)|-\w|[A-Z_]++=")
# Programs whose first argument names what they do, and so is no value.
_HAS_SUBCOMMANDS = re.compile(
    r"git|gh|docker|podman|kubectl|helm|npm|npx|yarn|pnpm|node|pip3?|uv|conda|cargo|go|make|mvn"
    r"|gradlew?|dotnet|terraform|aws|az|gcloud|systemctl|apt(?:-get)?|python[\d.]*"
)


def is_safe(name: str, value: str) -> bool:
    """Return whether a value is of a kind that is no secret. Random parts are masked elsewhere."""
    if _SAFE.fullmatch(value):
        return True
    return bool(_SEED_OR_COMMIT.search(name) and _HASH.fullmatch(value))


def without_printed_values(text: str) -> str:
    """Return the text with `***` for each such value that is not of a safe kind."""
    if " = " in text:
        text = mask_spans(text, _variable_spans(text))
    text = without_queries(text)
    if any(cue in text for cue in ("ommand", "arg", "cmd", "RAN: ", "<function ")):
        text = mask_spans(text, _argument_spans(text, _COMMAND_LIST, _STRING))
        text = mask_spans(text, _argument_spans(text, _COMMAND_LINE, _SHELL_WORD))
    return text


def without_queries(text: str) -> str:
    """Mask the values in each query string, whether or not the address before it is whole."""

    def mask(parameter: re.Match[str]) -> str:
        return parameter[0] if is_safe(*parameter.groups()) else f"{parameter[1]}={MARK}"

    def mask_query(query: re.Match[str]) -> str:
        inside = query[0].rstrip(").,:;]")
        return _PARAMETER.sub(mask, inside) + query[0][len(inside) :]

    return _QUERY.sub(mask_query, text) if "?" in text or "#" in text else text


def _variable_spans(text: str) -> Iterator[tuple[int, int]]:
    for name, start, end in _variables(text):
        value = text[start:end]
        if not re.search(r"""[\s'"(\[{<]""", value):  # an object that prints as a bare word
            if not (is_safe(name, value) or _DTYPE.fullmatch(value)):
                yield start, end
            continue
        # After a cut there is no telling what is inside quotes.
        cut = text.find("...", start + 100, end) if len(value) >= PYTEST_REPR_LIMIT else -1
        is_cut = cut >= 0 and any(quote in text[cut:end] for quote in "'\"")
        for part in _PART.finditer(text, start, cut if is_cut else end):
            before = _NAME_BEFORE.search(text, max(part.start() - 40, start), part.start())
            own_name = before[1] if before else name
            if part["bare"]:
                if not (is_safe(own_name, part[0]) or _DTYPE.fullmatch(part[0])):
                    yield part.span()
            elif part["odd"]:  # a class can print itself in any way
                if not (_NAME_OR_NUMBER.fullmatch(part[0]) or is_safe(own_name, part[0])):
                    yield part.span()
            elif part["is_key"] is None:
                first, last = _inside_quotes(part)
                if part["unclosed"] and is_cut:
                    yield first, end
                elif part["unclosed"] or not is_safe(own_name, text[first:last]):
                    yield first, last
        if is_cut:
            yield cut + 3, end


def _variables(text: str) -> Iterator[tuple[str, int, int]]:
    """Yield the name, and the value's start and end, of each variable that a traceback prints.

    A line of source looks the same, so the line's place in its frame decides.
    """
    frame, lines_in_frame, offset = "", 0, 0
    name, start, end = "", 0, 0
    for line in text.split("\n"):
        variable = _VARIABLE.match(line)
        lines_in_frame += 1
        if variable and _is_printed(variable, frame, lines_in_frame):
            if name:
                yield name, start, end
            name, start, end = variable["name"], offset + variable.end(), offset + len(line)
        elif name and re.match(r"""[ \u2502]++[\w'"(\[{<-]""", line) and not _starts_frame(line):
            end = offset + len(line)  # a value that goes on
        else:
            if name:
                yield name, start, end
            name = ""
            if started := _starts_frame(line):
                frame, lines_in_frame = started, 0
            elif (frame == "python" and not line.startswith(" ")) or line.startswith("_ _ "):
                frame = ""
        offset += len(line) + 1
    if name:
        yield name, start, end


def _starts_frame(line: str) -> str:
    if " in " not in line or len(line) > 1000:
        return ""
    return "short" if _SHORT_FRAME.fullmatch(line) else "python" * bool(_PYTHON_FRAME.match(line))


def _is_printed(variable: re.Match[str], frame: str, lines_in_frame: int) -> bool:
    margin = variable["margin"]
    if not margin or "\u2502" in margin:  # pytest's arguments and locals, and Rich's
        return True
    if frame == "short":  # pytest pads the names
        return len(margin) == 8 and len(variable["name"] + variable["gap"]) > 10
    return frame == "python" and lines_in_frame > 1  # unittest --locals


def _argument_spans(
    text: str, commands: re.Pattern[str], words: re.Pattern[str]
) -> Iterator[tuple[int, int]]:
    for command in commands.finditer(text):
        found = words.finditer(text, *command.span("words"))
        spans = [_inside_quotes(word) if words is _STRING else word.span() for word in found]
        if not spans:
            continue
        first = text[slice(*spans[0])]
        program = re.split(r"[/\\]", first)[-1].removesuffix(".exe")
        if first.startswith("-") or "=" in first or " " in first or "spawnargs" in command[0]:
            spans.insert(0, (0, 0))  # it is no program
        for number, (previous, (start, end)) in enumerate(pairwise(spans)):
            word, name = text[start:end], text[slice(*previous)]
            is_subcommand = (number == 0 or name == "-m") and re.fullmatch("[a-z_.-]+", word)
            if is_subcommand and _HAS_SUBCOMMANDS.fullmatch(program):
                continue
            if flag := _FLAG.match(word):
                start, name = start + flag.end(), flag[0]
            if not is_safe(f"{program} {name}", text[start:end]):
                yield start, end


def _inside_quotes(string: re.Match[str]) -> tuple[int, int]:
    opening = string[0].index(quote := string[0].removeprefix("b")[0]) + 1
    is_closed = len(string[0]) > opening and string[0].endswith(quote)
    return string.start() + opening, string.end() - is_closed
