"""Turn a file's edit into hunks of lines that can be sent from CI, and apply such hunks."""

import hashlib
from difflib import SequenceMatcher

from bot.errors import BadInput
from bot.markers.text import Splice, Text
from bot.model.fixes import FilePatch, Hunk


def file_patch(path: str, before: bytes | None, after: bytes) -> FilePatch:
    """Return the hunks that turn `before` into `after`. None stands for no file."""
    old, new = _lines(Text(path, before or b"")), _lines(Text(path, after))
    hunks = [
        Hunk(start + 1, end - start, tuple(new[new_start:new_end]))
        for kind, start, end, new_start, new_end in SequenceMatcher(
            None, old, new, autojunk=False
        ).get_opcodes()
        if kind != "equal"
    ]
    return FilePatch(path, _digest(path, before), tuple(hunks))


def patched(patch: FilePatch, before: bytes | None) -> bytes:
    """Apply the hunks to a file, keeping its encoding and line endings.

    Raise `BadInput` unless it is the very text that they were made for.
    """
    if _digest(patch.path, before) != patch.before:
        raise BadInput(f"{patch.path} is not the file that the patch was proven on")
    if any("\n" in line or "\r" in line for hunk in patch.hunks for line in hunk.added):
        raise BadInput(f"a line of the patch for {patch.path} holds a line break")
    if not before:
        return "".join(f"{line}\n" for hunk in patch.hunks for line in hunk.added).encode()
    text, free = Text(patch.path, before), 1
    splices: list[Splice] = []
    for hunk in patch.hunks:
        if hunk.line < free or (free := hunk.line + hunk.removed) > len(text.lines) + 1:
            raise BadInput(f"the patch for {patch.path} names lines that the file does not have")
        splices += [text.insert_lines(hunk.line, hunk.added)] if hunk.added else []
        splices.append(text.delete_lines(hunk.line, free - 1))
    try:
        return text.saved(splices)
    except UnicodeError:
        raise BadInput(f"the encoding of {patch.path} cannot hold the patch") from None


def _lines(text: Text) -> list[str]:
    return [text.line(number) for number in range(1, len(text.lines) + 1)]


def _digest(path: str, data: bytes | None) -> str:
    """Hash a file's lines without their endings, which a checkout on Windows may have changed."""
    if data is None:
        return ""
    return hashlib.sha256(b"\n".join(Text(path, data).data.splitlines())).hexdigest()
