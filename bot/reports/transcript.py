"""Buffer a test's output in bounded memory, keeping only its start and its end."""

from bot.model.results import Seed

HEAD = 12_000
TAIL = 20_000


class Transcript:
    """The start and the end of some output, however long it runs, and the seeds in all of it."""

    __slots__ = ("parts", "seeds", "size")

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.size = 0
        self.seeds: dict[str, Seed] = {}

    def add(self, text: str) -> None:
        self.parts.append(text)
        self.size += len(text)
        if self.size > 2 * (HEAD + TAIL):
            self.parts = [self.text()]
            self.size = len(self.parts[0])

    def shrink(self) -> None:
        if self.parts:
            self.parts = [ends_of("".join(self.parts), 300, 700)]
            self.size = len(self.parts[0])

    def text(self) -> str:
        return ends_of("".join(self.parts))


def ends_of(text: str, head: int = HEAD, tail: int = TAIL) -> str:
    """Shorten long text to its start and its end.

    Cuts between lines or words, since half a secret would slip past redaction.
    """
    if len(text) <= head + tail:
        return text
    start, end = text[:head], text[-tail:]
    start = start[: max(start.rfind("\n"), start.rfind(" "), 0)]
    end = end.partition("\n")[2] or end.partition(" ")[2]
    return f"{start}\n[...]\n{end}"
