"""Parse and spell a forced pause, such as `pause=pool.py:10,worker,0.02,after:recv,hit:2`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

LATE_SECONDS = 0.6  # for which `late=N` holds up a process
SECONDS = r"\d{1,3}(?:\.\d{1,6})?"
PLACE = r"[^\n]+:\d{1,7}"
PAUSE = (
    rf"(?P<place>{PLACE}),(?P<who>main|worker|start|any),(?P<seconds>{SECONDS})"
    r"(?:,(?P<point>(?:before|after|late):\w{1,40}))?(?:,hit:(?P<hit>[1-9]\d{0,8}))?"
)


@dataclass(frozen=True)
class Pause:
    place: str  # the project's `file:line`
    who: str  # main, worker or any thread; `start` is the thread that is started there
    seconds: float = 0
    point: str = ""  # the line itself, or a call that it leads to, as in `after:recv`
    hit: int = 0  # only at the site's nth hit; 0 for all

    @classmethod
    def parse(cls, change: str) -> Self | None:
        if not (found := re.fullmatch(f"pause={PAUSE}", change, re.ASCII)):
            return None
        seconds, hit = float(found["seconds"]), int(found["hit"] or 0)
        return cls(found["place"], found["who"], seconds, found["point"] or "", hit)

    @classmethod
    def at(cls, site: str) -> Self:
        place, who, point = site.rsplit(",", 2)
        return cls(place, who, point=point)

    @property
    def site(self) -> str:
        """Return its name among the sites that a run reports."""
        return f"{self.place},{self.who},{self.point}"

    def __str__(self) -> str:
        parts = [
            self.place,
            self.who,
            f"{self.seconds:g}",
            self.point,
            self.hit and f"hit:{self.hit}",
        ]
        return "pause=" + ",".join(map(str, filter(None, parts)))


def pauses_in(changes: Iterable[str]) -> list[Pause]:
    return list(filter(None, map(Pause.parse, changes)))


def as_sent(changes: Iterable[str]) -> list[tuple[str, float, int]]:
    """Return the pauses as the hooks in a test's process take them."""
    return [(pause.site, pause.seconds, pause.hit) for pause in pauses_in(changes)]
