"""Hold a patch as the contents of its files before and after."""

import difflib
from dataclasses import dataclass, field

from bot.runner.temporary_edits import Contents


@dataclass(frozen=True)
class Patch:
    """With no files, it stands for the code as it was."""

    before: Contents = field(default_factory=dict)
    after: Contents = field(default_factory=dict)

    @property
    def paths(self) -> list[str]:
        return sorted(path for path in self.after if self.after[path] != self.before[path])

    def then(self, later: "Patch") -> "Patch":
        return Patch({**later.before, **self.before}, {**self.after, **later.after})

    def moved(self, path: str, line: int) -> int:
        """Return where a line is after the patch. For a replaced one, where its successors are."""
        if path not in self.after:
            return line
        old, new = (
            [text.strip() for text in _lines(side[path])] for side in (self.before, self.after)
        )
        opcodes = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        for _, start, end, new_start, new_end in opcodes:
            if start < line <= end:
                return max(min(new_start + line - start, new_end), new_start + 1)
        return line

    def diff(self) -> str:
        return "".join(
            f"{line}\n"
            for path in self.paths
            for line in difflib.unified_diff(
                _lines(self.before[path]),
                _lines(self.after[path]),
                "/dev/null" if self.before[path] is None else f"a/{path}",
                "/dev/null" if self.after[path] is None else f"b/{path}",
                lineterm="",
            )
        )


UNPATCHED = Patch()


def _lines(data: bytes | None) -> list[str]:
    return [line.decode(errors="replace") for line in (data or b"").splitlines()]
