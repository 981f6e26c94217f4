"""Pause threads at the sites where they meet until the test fails, and shrink to the fewest pauses.

The sites come from runs that were observed: see plugin/pauses.py and drivers/inside/.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest
from pathlib import PurePosixPath

from bot.model.diagnoses import Weakness
from bot.model.pauses import Pause
from bot.runner.diagnosis.lab import Conditions, Lab, Lead, Steps, located
from bot.runner.repeating import signature_of
from bot.runner.values import Execution

BRIEF, SHORT, MEDIUM = 0.003, 0.02, 0.1  # seconds; SHORT lets another thread through
LONG, LONGEST = 0.25, 0.6  # these outlast a test's short sleep
TOTAL = 0.7  # for all pauses of a run, so that a timeout of a second holds
LARGEST_GROUP = 24
FIRST_GROUPS = 12  # of each length, before other experiments get a turn
MIXED_ROUNDS = 6
SHORT_TIMEOUT = 1  # seconds; a longer one is fair
TIMEOUT_THAT_CI_MET = 10  # up to this, one is outlasted if that gives CI's own error
BY_CHANCE = 0.03
RARE_SWITCHES = "switch=0.5"

Group = list[Pause]


class Search:
    def __init__(self, lab: Lab) -> None:
        self.lab, self.random = lab, lab.driver.setup.random
        self.hits: dict[str, int] = lab.seen.get("sites", {})
        self.reached: set[str] = set()
        self._begun: list[Iterator[Group]] = []
        self._base = lab.control  # to which pauses are added
        self._too_heavy: set[str] = set()  # hooks that alone make it fail
        sites = [Pause.at(site) for site in self.hits]
        self.starts = [site for site in sites if site.who == "start"]
        self.calls = [site for site in sites if site.point or site.who in ("start", "any")]
        self.lines = [site for site in sites if not site.point and site.who in ("main", "worker")]

    def likeliest(self) -> Iterator[Group]:
        """Yield the first groups of pauses to try: a few of each length."""
        rounds = [
            self._round(self.calls, SHORT),
            self._round(self.lines, SHORT),
            self._round(self.calls, MEDIUM),
            self._round(self.starts, LONG),
            self._round(self.starts, LONGEST),
        ]
        self._begun += rounds
        return _in_turn(islice(groups, FIRST_GROUPS) for groups in rounds)

    def the_rest(self) -> Iterator[Group]:
        """Yield groups until every site has had each length, and then mixtures of them."""
        yield from _in_turn([*self._begun, self._round(self.calls, LONG), self._mixtures(1)])
        yield from _in_turn(
            [
                self._round(self.lines, LONG),
                self._round([] if self.starts else self.calls[:FIRST_GROUPS], LONGEST),
                self._mixtures(MIXED_ROUNDS),
            ]
        )

    def outlasting(self) -> Iterator[Group]:
        """Yield pauses that hold up what a wait with a short timeout is waiting for."""
        longest = TIMEOUT_THAT_CI_MET if self.lab.signatures else SHORT_TIMEOUT
        for wait in self.lab.seen.get("waits", []):
            during = [replace(Pause.at(site), hit=hit) for site, hit in wait["sites"]]
            for site in [*during, *self.starts[:2]] if wait["limit"] <= longest else ():
                yield [replace(site, seconds=_outlasting(wait["limit"]))]

    def try_each(self, groups: Iterator[Group]) -> Steps:
        lab = self.lab
        groups = (group for group in groups if _hook_for(group) not in self._too_heavy)
        while batch := list(islice(groups, lab.lanes)):
            runs = lab.run_all([self._base.plus(*group) for group in batch])
            self.reached.update(pause.site for group in batch for pause in group)
            for group, run in zip(batch, runs, strict=True):
                is_fair = max(pause.seconds for pause in group) <= _outlasting(SHORT_TIMEOUT)
                if lab.is_news(run) and (is_fair or signature_of(run) in lab.signatures):
                    yield self._explain(group, run)
            yield None

    def _round(self, sites: Sequence[Pause], seconds: float) -> Iterator[Group]:
        """Yield groups that hold each site once.

        A group has sites of one kind of thread, since holding up both sides changes no order.
        """
        sides: dict[str, list[Pause]] = {}
        for site in sorted(self.random.sample(sites, len(sites)), key=self._distance):
            sides.setdefault(site.who, []).append(site)
        wanted_groups = 2 if self.lab.is_slow else FIRST_GROUPS
        size = min(math.ceil(len(sites) / wanted_groups), int(TOTAL / seconds), LARGEST_GROUP)
        return (
            _in_turn(
                (
                    [
                        self._pause(site, seconds, TOTAL / size)
                        for site in side[start : start + size]
                    ]
                    for start in range(0, len(side), size)
                )
                for side in sides.values()
            )
            if sites
            else iter(())
        )

    def _mixtures(self, rounds: int) -> Iterator[Group]:
        """Yield random groups of any threads, lengths and single hits."""
        sites = self.calls * 3 + self.lines
        for _ in range(rounds * min(sum(self.hits.values()), 60) // 2):
            count = self.random.randint(2, min(max(len(sites) // 4, 2), LARGEST_GROUP))
            group, left = {}, TOTAL
            for site in self.random.choices(sites, k=count):
                seconds = self.random.choice((BRIEF, SHORT, SHORT, MEDIUM))
                pause = self._pause(site, seconds, self.random.choice((0, TOTAL / 4)))
                if (cost := seconds * (1 if pause.hit else self.hits[site.site])) <= left:
                    group[site], left = pause, left - cost
            yield list(group.values())

    def _pause(self, site: Pause, seconds: float, share: float) -> Pause:
        """Pause at every hit of a site if that takes no more than its share, or else at one."""
        hits = self.hits[site.site]
        if hits * seconds <= share + 1e-9 or hits == 1:
            return replace(site, seconds=seconds)
        hit = self.random.choice(
            [1, hits, self.random.randint(1, hits), self.random.randint(1, hits)]
        )
        return replace(site, seconds=seconds, hit=hit)

    def _distance(self, site: Pause) -> int:
        """Sort key: sites near a line of the known error's traceback first, then in its files."""
        file, _, line = site.place.rpartition(":")
        failures = (f"{run.excerpt}\n" for run in self.lab.unforced[:1])
        name = re.escape(PurePosixPath(file).name)
        named = re.findall(
            rf'\b{name}(?::|", line )(\d+)', "".join([*failures, self.lab.recorded_error])
        )
        return min((abs(int(number) - int(line)) > 20 for number in named), default=2)

    def _explain(self, group: Group, failure: Execution) -> Weakness | None:
        lab = self.lab
        made = failure.seen.get("pauses")  # unknown if the run hung or crashed
        group = [pause for pause in group if made is None or pause.site in made]
        if not group or self._fails_with_hooks_alone(group, failure):
            return None
        lead = Lead(
            self._base.plus(*group), failure, cause=lab.trying, control=self._control(group)
        )
        lab.leads += [lead] * (not lab.is_unsteady)
        lab.is_confirming = True
        if lab.is_slow:
            group = self._shrunk_at_once(self._shrunk_at_once(group), adds_up=True)
        elif self._fails(group, failure, tries=3):
            group = self._surest(self._merged(self._shrunk(group, failure), failure), failure)
        else:
            lead.runs, lab.is_confirming = 4, False
            return None
        lab.leads = [other for other in lab.leads if other is not lead]
        found = lab.confirm(self._base.plus(*group), failure, self._control(group))
        return found and located(found, [pause.place for pause in group])

    def _fails_with_hooks_alone(self, group: Group, failure: Execution) -> bool:
        """Return whether the test fails under these pauses' hooks with no pause at all."""
        lab = self.lab
        if lab.is_slow and lab.seen["passed_observed"]:
            return False
        no_pauses = [replace(pause, seconds=0) for pause in group]
        if not self._fails(no_pauses, failure, tries=1, in_a_row=2):
            return False
        # Hooks stretch a thread's work over more of Python's switches, unless those are rarer too.
        usual, self._base = self._base, self._base.plus(RARE_SWITCHES)
        is_new = usual != self._base and lab.can_force("switch")
        if is_new and not self._fails(no_pauses, failure, tries=3):
            return False
        self._base = usual
        self._too_heavy.add(_hook_for(group))
        lab.driver.notes["hooks"] = (
            "The hooks for some pauses slow the test so much that it fails with no pause at all. "
            "Those pauses were left out."
        )
        return True

    def _control(self, group: Group) -> Conditions:
        return self._base.plus(*(replace(pause, seconds=0) for pause in group))

    def _fails(self, group: Group, failure: Execution, tries: int = 2, in_a_row: int = 1) -> bool:
        """Return whether these pauses bring the failure back, more often than chance would."""
        lab, wanted = self.lab, signature_of(failure)
        if lab.is_unsteady:
            rate = min(len(lab.unforced) / lab.unforced_runs, 0.8)
            in_a_row = max(in_a_row, math.ceil(math.log(BY_CHANCE) / math.log(rate)))
            tries = 1 if rate > 0.2 else tries

        def fails_once() -> bool:
            run = lab.run(self._base.plus(*group))
            return run.failed and (wanted not in lab.wanted or signature_of(run) in lab.wanted)

        return any(all(fails_once() for _ in range(in_a_row)) for _ in range(tries))

    def _shrunk(self, group: Group, failure: Execution) -> Group:
        """Drop halves of the group, then quarters and so on, while the failure stays."""
        size = len(group)
        while size > 1 and len(group) > 1:
            size = math.ceil(min(size, len(group)) / 2)
            for part in [group[start : start + size] for start in range(0, len(group), size)]:
                rest = [pause for pause in group if pause not in part]
                if rest and self.lab.has_time_for(2) and self._fails(rest, failure):
                    group = rest
        return group

    def _merged(self, group: Group, failure: Execution) -> Group:
        """Replace pauses that only add up, as against a timeout, with one as long as them all."""
        for pause in group[:3] if len(group) > 1 else ():
            single = [_stretched(pause, group)]
            if self.lab.has_time_for(2) and self._fails(single, failure):
                return single
        return group

    def _shrunk_at_once(self, group: Group, adds_up: bool = False) -> Group:
        """Shrink for a slow test: each round tries as many parts of the group as it has lanes."""
        lab = self.lab
        while len(group) > 1 and lab.has_time_for(1 if lab.lanes > 1 else 2):
            count = min(max(lab.lanes, 2), len(group))
            parts = [group[start::count] for start in range(count)]
            parts = [[_stretched(part[0], group)] for part in parts] if adds_up else parts
            runs = lab.run_all([self._base.plus(*part) for part in parts])
            if not (failing := [part for part, run in zip(parts, runs, strict=True) if run.failed]):
                break
            group = failing[0]
        return group

    def _surest(self, group: Group, failure: Execution) -> Group:
        """Return the plainest form of the pauses that fails every time: at all hits, or longer."""
        every_hit = [replace(pause, hit=0) for pause in group]
        longest = round(TOTAL / len(group), 3)
        longer = [
            [
                replace(pause, seconds=max(pause.seconds, min(5 * pause.seconds, longest)))
                for pause in form
            ]
            for form in (group, every_hit)
        ]
        forms = dict.fromkeys(map(tuple, [every_hit, group, *longer]))
        for form in map(list, forms) if len(forms) > 1 else ():
            if self.lab.has_time_for(3) and self._fails(form, failure, tries=1, in_a_row=3):
                return form
        return group


def _outlasting(timeout: float) -> float:
    """Return the length of a pause that makes a wait with this timeout give up."""
    return round(1.05 * timeout + 0.05, 2)


def _hook_for(group: Group) -> str:
    """Name the costliest hook that these pauses need."""
    if any(pause.point and pause.who != "start" for pause in group):
        return "calls"
    return "starts" if all(pause.who == "start" for pause in group) else "lines"


def _stretched(pause: Pause, group: Group) -> Pause:
    """Return one pause, made as long as the whole group."""
    return replace(pause, seconds=min(round(sum(other.seconds for other in group), 3), LONGEST))


def _in_turn(rounds: Iterable[Iterable[Group]]) -> Iterator[Group]:
    """Take a group from each round in turn."""
    return filter(None, chain.from_iterable(zip_longest(*rounds)))
