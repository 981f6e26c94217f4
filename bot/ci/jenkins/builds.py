"""Fetch a Jenkins build's metadata: when and where it ran, and which code it built."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple
from urllib.parse import unquote

from bot.ci.actions.code import Code
from bot.ci.jenkins.addresses import BuildPath
from bot.ci.jenkins.server import Jenkins, Refused
from bot.model.runs import Trust

RECENT_BUILDS = 200  # how far back a job's builds are searched

_TREE = (
    "building,result,timestamp,duration,builtOn,actions[causes[shortDescription],"
    "parameters[name,value],lastBuiltRevision[SHA1,branch[name]],revision[hash,pullHash]]"
)
# Java's MessageFormat groups the digits, as the server's locale does: #1,234 or #1.234.
_REBUILD = re.compile(
    r"(?:Replayed|Rebuilt|Rebuilds build|Restarted from build) "
    r"#(\d{1,9}(?:[,.'\u2019\xa0\u202f]\d{3}){0,2})"
)
_PULL_JOB = re.compile(r"PR-(\d{1,9})(?:-head|-merge)?")
_PULL_REF = re.compile(r"(?:^|/)(?:pr|pull)/(\d{1,9})/(?:merge|head)$")
_PULL_PARAMETERS = ("ghprbPullId", "GITHUB_PR_NUMBER", "CHANGE_ID")
_MERGED = re.compile(r"Merge succeeded, producing ([0-9a-f]{40,64})")


@dataclass(frozen=True, slots=True, kw_only=True)
class Build:
    place: BuildPath
    project: str  # its job without the branch, so the same for every branch and pull request
    branch_job: str  # the name that a multibranch project gave its job
    building: bool
    result: str  # SUCCESS, UNSTABLE, FAILURE, ABORTED or NOT_BUILT
    started_at: datetime
    finished_at: datetime
    node: str  # a pipeline has none: each of its stages may run elsewhere
    rebuilds: int | None  # the number of the build that it repeats
    parameters: dict[str, str]
    checkouts: dict[str, str]  # commit -> branch; those of shared libraries are among them
    revisions: frozenset[str]  # what a multibranch project chose to build


class BuildAttempt(NamedTuple):
    first: BuildPath
    number: int
    first_started_at: datetime


def read_build(jenkins: Jenkins, place: BuildPath) -> Build:
    if place.number is None:
        raise Refused(f"{jenkins.url(place)} is a job, not a build")
    facts = jenkins.api(place.path, _TREE)
    is_branch = bool(of_actions(facts, "revision")) or jenkins.is_branch(place)
    started_at = _start(facts)
    return Build(
        place=place,
        project="/".join(place.names[:-1] if is_branch else place.names),
        branch_job=unquote(place.names[-1]) if is_branch else "",
        building=bool(facts.get("building")) or not facts.get("result"),
        result=facts.get("result") or "",
        started_at=started_at,
        finished_at=started_at + timedelta(milliseconds=facts.get("duration") or 0),
        node=facts.get("builtOn") or ("built-in" if "builtOn" in facts else ""),
        rebuilds=_rebuilds(facts),
        parameters=parameters_of(facts),
        checkouts={
            built["SHA1"]: (built.get("branch") or [{}])[0].get("name") or ""
            for built in of_actions(facts, "lastBuiltRevision")
        },
        revisions=frozenset(
            chosen.get("pullHash") or chosen.get("hash", "")
            for chosen in of_actions(facts, "revision")
        ),
    )


def attempt_of(jenkins: Jenkins, build: Build) -> BuildAttempt:
    """Return the original build that this one repeats, and which attempt this is.

    Jenkins gives a rebuild a number of its own. To us it is an attempt at the first build.
    """
    number = build.place.number or 0
    if build.rebuilds is None:
        return BuildAttempt(build.place, 1, build.started_at)
    tree = f"allBuilds[number,timestamp,actions[causes[shortDescription]]]{{0,{RECENT_BUILDS}}}"
    kept = {one["number"]: one for one in jenkins.api(build.place.job.path, tree)["allBuilds"]}
    repeats = {n: _rebuilds(facts) for n, facts in kept.items()} | {number: build.rebuilds}
    firsts: dict[int, int] = {}
    for later in sorted(n for n in repeats if n <= number):
        if earlier := repeats[later]:
            firsts[later] = firsts.get(earlier, earlier)
    first = firsts[number]
    return BuildAttempt(
        BuildPath(build.place.names, first),
        1 + list(firsts.values()).count(first),
        _start(kept[first]) if first in kept else build.started_at,
    )


def code_of(build: Build, console: str, sha: str) -> Code:
    """Identify the code built for `sha`, the commit that got the status.

    `console` is the beginning of the log. Raise Refused if the build never names the commit.
    """
    named = {*build.checkouts, *build.revisions, *build.parameters.values()}
    if sha not in named and sha not in console:
        # Whoever can push can post a status that points at another project's build.
        raise Refused(f"{build.place} did not build {sha[:12]}")
    code = Code(commit=sha, pull_request=_pull_request(build), trust=Trust.FORK, author="")
    if code.pull_request is None:
        ref = build.checkouts.get(sha, "")
        branch = re.sub(r"^(?:refs/heads/|refs/remotes/[^/]+/|origin/)", "", ref)
        return replace(code, branch=build.branch_job or branch)
    commit, base = _merge(build, console, sha)
    return replace(code, commit=commit, head=sha if commit != sha else "", base=base)


def of_actions(facts: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """Collect the objects under `key` in all of a build's actions.

    Each plugin adds its facts to a build as an action. Some actions are null.
    """
    values = [action[key] for action in facts.get("actions") or [] if action and action.get(key)]
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    return [item for item in items if isinstance(item, dict)]


def parameters_of(facts: dict[str, Any]) -> dict[str, str]:
    return {p["name"]: str(p.get("value", "")) for p in of_actions(facts, "parameters")}


def _start(facts: dict[str, Any]) -> datetime:
    return datetime.fromtimestamp(facts["timestamp"] / 1000, UTC)


def _rebuilds(facts: dict[str, Any]) -> int | None:
    causes = (str(cause.get("shortDescription")) for cause in of_actions(facts, "causes"))
    return next(
        (int(re.sub(r"\D", "", one[1])) for one in map(_REBUILD.match, causes) if one), None
    )


def _pull_request(build: Build) -> int | None:
    found = [
        _PULL_JOB.fullmatch(build.branch_job),
        *map(_PULL_REF.search, build.checkouts.values()),
    ]
    numbers = [match[1] for match in found if match]
    numbers += [build.parameters.get(name, "") for name in _PULL_PARAMETERS]
    return next((int(n) for n in numbers if re.fullmatch(r"[0-9]{1,9}", n)), None)


def _merge(build: Build, console: str, head: str) -> tuple[str, str]:
    """Return the commit that was tested and the base that was merged into it."""
    if merging := re.search(rf"commit ([0-9a-f]{{40,64}}) into PR head commit {head}", console):
        merged = _MERGED.search(console, merging.end())
        return merged[1] if merged else head, merging[1]
    on_github = (c for c, ref in build.checkouts.items() if _PULL_REF.search(ref))
    return next(on_github, head), ""
