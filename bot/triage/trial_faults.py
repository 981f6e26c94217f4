"""Check that a rerun ran as CI does, in the setting that failed. Otherwise it proves nothing."""

import re
from collections.abc import Collection, Sequence

from bot.model.frameworks import TOOLS
from bot.model.runs import Origin
from bot.model.trials import Answer, Bisected, RanIn
from bot.triage.history import History
from bot.triage.places import platform_of
from bot.triage.signatures import signature
from bot.triage.successors import successors

Machine = tuple[tuple[str, ...], str]  # labels and runner group

_MISSING = (
    (r"(?:No module named|Cannot find (?:module|package)) '([\w.@/-]+)'", "the package {}"),
    (r"fixture '(\w+)' not found", "the plugin that gives the fixture {}"),
    (
        r"KeyError: '([A-Z][A-Z0-9_]+)'|\b([A-Z][A-Z0-9_]{3,}) (?:is not|must be) set",
        "the variable {}",
    ),
    (
        r"(?i)(?:refused|could not connect|unable to connect)\D{0,80}(?:port |:)(\d{2,5})\b",
        "a service on port {}",
    ),
    (r"(?i)port (\d{2,5}) failed|ECONNREFUSED \S*:(\d+)", "a service on port {}"),
    (
        r"(?i)connection refused|could not connect|name or service not known()",
        "a service, such as a database",
    ),
    (
        r"No such file or directory: '([^']{1,200})'|(\S{1,80}): (?:command )?not found",
        "the file or program {}",
    ),
    (r"(?i)cannot open display|no display|\$DISPLAY()", "a display"),
)


def places_of_failure(history: History, test: str, jobs: Collection[str]) -> list[Origin]:
    """Return the latest run of each setting that the test failed in, or of its successors."""
    index, found = history.index, []
    failed = {record.setting: record for record in index.failing[test] if record.trusted}
    for setting in dict.fromkeys(map(index.setting_of, jobs)):
        for name in successors(index, setting) or [setting]:
            line = index.default[name] or [r for r in index.proposed[name][-50:] if r.trusted]
            # A cancelled or crashed run may not show its versions.
            runs = [*filter(None, [failed.get(name)]), *line[-5:]]
            found += [max(reversed(runs), key=lambda r: bool(r.origin.env)).origin] if runs else []
    return found


def why_elsewhere(
    history: History, wanted: Sequence[Origin], ran: RanIn | None, machine: Machine | None
) -> str:
    """Say how a trial's setting differs from the nearest in `wanted`. Empty if one matches."""
    differences = [_differences(history, origin, ran, machine) for origin in wanted]
    fewest: list[str] = min(differences, key=len, default=[])
    return "; ".join(fewest)


def why_unverified(history: History, test: str, wanted: Sequence[Origin], ran: RanIn | None) -> str:
    """Return the only job that fails, if the trial cannot show that it had its matrix values."""
    index = history.index
    if (ran and ran.job) or len(wanted) != 1 or len(history.judge(test).flakes) < 2:
        return ""
    [own] = wanted
    setting = index.setting_of(own.job)
    for other in history.tally(test):
        line = index.default[other] or index.proposed[other]
        is_leg = other != setting and other.partition(" (")[0] == setting.partition(" (")[0]
        if is_leg and (sibling := line[-1].origin).labels == own.labels:
            checked = ran and ran.tool and _version(sibling, ran.tool) != _version(own, ran.tool)
            if not checked and platform_of(sibling) == platform_of(own):
                return own.job
    return ""


def is_set_up_fault(answer: Answer, seen_in_ci: Collection[str]) -> bool:
    """Return whether every run failed, and never with one of these signatures."""
    if answer.finding is Bisected.FAILS_ALONE:
        return bool(what_is_missing(answer)) and signature(answer.detail) not in seen_in_ci
    always = answer.failed == answer.runs and all(
        replay.failed == replay.runs for replay in answer.replays
    )
    runs = answer.runs + sum(replay.runs for replay in answer.replays)
    is_strange = all(cause.signature not in seen_in_ci for cause in answer.causes)
    return always and runs > 1 and bool(answer.causes) and is_strange


def what_is_missing(answer: Answer) -> str:
    """Return what the error suggests is missing from the set-up, or ""."""
    text = "\n".join(
        [answer.detail, *(f"{cause.message}\n{cause.excerpt}" for cause in answer.causes[:1])]
    )
    for pattern, words in _MISSING:
        if found := re.search(pattern, text):
            return words.format(next(filter(None, found.groups()), ""))
    return ""


def _differences(
    history: History, origin: Origin, ran: RanIn | None, machine: Machine | None
) -> list[str]:
    pairs = []
    labels, group = machine if machine and origin.provider == "actions" else ((), origin.group)
    if origin.group and group != origin.group:
        pairs.append((f"in runner group {group or 'Default'}", origin.group))
    if ran:
        platform, version = platform_of(origin), _version(origin, ran.tool)
        if platform and ran.platform and platform != ran.platform:
            pairs.append((f"on {ran.platform}", platform))
        elif labels and not {*map(str.lower, origin.labels)} <= {*map(str.lower, labels)}:
            pairs.append((f"on {', '.join(labels)}", ", ".join(origin.labels)))
        if version and not f"{ran.version}.".startswith(f"{version}."):
            pairs.append((f"with {ran.tool} {ran.version}", version))
        is_copied = ran.job and origin.provider == "actions"
        if is_copied and not pairs and not history.stands_for(ran.job, [origin.job]):
            pairs.append((f"as {ran.job}", origin.job))
    return [f"it ran {had}, not {wanted}" for had, wanted in pairs]


def _version(origin: Origin, tool: str) -> str:
    """Return the major and minor version of the tool that a CI run used, or "" if unknown."""
    recorded = {name.lower(): value for name, value in origin.env.items()}.get(tool, "")
    if not (row := TOOLS.get(tool)):
        return ""
    if found := re.match(row.version, recorded):
        return found[0]
    named = re.findall(row.in_job_name, origin.job.lower())
    if len(named) != 1:
        return ""
    version = "".join(named[0])
    return f"3.{version[1:]}" if tool == "python" and "." not in version else version
