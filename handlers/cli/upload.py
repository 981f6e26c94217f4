import json
import os
import re
import sys
import time
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer
from typer import Option

from bot.ci.upload import client
from bot.ci.upload.environment import from_checkout, from_environment
from bot.ci.upload.fields import REQUIRED, ROUTE, read_claim
from bot.ci.upload.masking import Masker
from bot.errors import BadInput, RetryLater


def command(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE...", help="Reports and logs: files, folders or globs."),
    ],
    url: Annotated[str, Option(envvar="FLAKYBOT_URL", help="The server's address.")] = "",
    repo: Annotated[str, Option(help="OWNER/REPO on GitHub.")] = "",
    commit: Annotated[str, Option(help="The commit that was tested.")] = "",
    branch: Annotated[str, Option(help="Its branch.")] = "",
    job: Annotated[str, Option(help="The job's name, with its matrix values.")] = "",
    run: Annotated[str, Option(help="The CI system's id for this run.")] = "",
    attempt: Annotated[str, Option(metavar="N", help="1, or more for a re-run.")] = "",
    shard: Annotated[str, Option(help="Which part of a split job this is.")] = "",
    pull_request: Annotated[str, Option(metavar="N", help="The pull request's number.")] = "",
    fork: Annotated[bool, Option("--fork", help="The code came from a fork.")] = False,
    runner: Annotated[str, Option(help="The machine's name.")] = "",
    env: Annotated[
        list[str] | None, Option(metavar="K=V", help="A setting or version to record. Repeatable.")
    ] = None,
    build_url: Annotated[str, Option(help="The page that issues link to for this run.")] = "",
    finished_at: Annotated[str, Option(help="When a past run ended, in ISO 8601.")] = "",
    gate: Annotated[
        int | None,
        Option(
            metavar="CODE",
            min=0,
            max=255,
            help="Exit with the tests' CODE unless known flakes explain it.",
        ),
    ] = None,
    retries: Annotated[int, Option(min=0, max=20, help="Further tries if the server is down.")] = 3,
    strict: Annotated[bool, Option("--strict", help="Exit 1 if the run was not sent.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print the server's answer.")] = False,
) -> None:
    """Send one CI job's reports and logs to the server.

    The token is read from FLAKYBOT_TOKEN; on Actions, `id-token: write` does instead. Flags that
    are left out come from the environment of Actions, Jenkins, TeamCity, GitLab CI, CircleCI or
    Buildkite, then from git. A server that is down does not fail the build, and excuses nothing.
    The secrets of the environment are masked in the files before they are sent.
    """
    flags = {"repo": repo, "commit": commit, "branch": branch, "job": job, "run": run}
    flags |= {"attempt": attempt, "shard": shard, "pull_request": pull_request, "runner": runner}
    flags |= {"fork": "true" if fork else "", "build_url": build_url, "finished_at": finished_at}
    flags["gate"] = "" if gate is None else str(gate)
    try:
        answer, is_whole = _send(_server(url), _filled(flags), env or [], files, retries)
    except (RetryLater, BadInput) as fault:
        if isinstance(fault, BadInput) and gate is None:
            raise
        _warn(f"the run was not sent: {fault}")
        if as_json:
            lists: dict[str, list[str]] = {} if gate is None else {"excused": [], "blocking": []}
            print(json.dumps({"status": "unsent", "error": str(fault), **lists}))
        raise typer.Exit(gate or int(strict)) from None
    for warning in answer.get("warnings", []):
        _warn(warning)
    print(json.dumps(answer) if as_json else _summary(answer, _filled(flags)["job"]))
    if gate and not (answer.get("passes") is True and is_whole):
        if "passes" not in answer or answer["passes"]:
            _warn(
                "nothing is excused: "
                + ("the server is too old" if is_whole else "a file is missing")
            )
        raise typer.Exit(gate)


def _send(
    url: str, fields: dict[str, str], env: list[str], files: list[str], retries: int
) -> tuple[dict[str, Any], bool]:
    """The server's answer, and whether every file was sent."""
    claim = read_claim(fields, env)
    masker = Masker(os.environ)
    form = [*fields.items(), *(("env", masker.mask_text(pair)) for pair in env)]
    parts, problems = _parts(files, masker)
    token = _stored_token(claim.fork)
    answer = client.retrying(
        lambda: client.send(url, token or client.oidc_token(os.environ, url), form, parts),
        retries,
        time.sleep,
    )
    return answer, not problems


def _server(url: str) -> str:
    if not url:
        raise BadInput("give the server's address with --url or FLAKYBOT_URL")
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise BadInput("--url must be an address such as https://flakybot.example.org")
    return url.strip().rstrip("/").removesuffix(ROUTE)


def _filled(flags: dict[str, str]) -> dict[str, str]:
    found = from_environment(os.environ)
    is_other = flags["commit"] not in ("", found.get("commit"), found.get("head"))
    if is_other and flags["branch"] and not found.get("fork"):
        # The flags describe other code than this job's, whose pull request is not theirs.
        found = {k: v for k, v in found.items() if k not in ("head", "base", "pull_request")}
    fields = found | {name: value for name, value in flags.items() if value}
    # GitLab's checkout is of a mirror. The token says which repository that is.
    for name in ("commit", "branch", *(() if os.environ.get("GITLAB_CI") else ("repo",))):
        fields[name] = fields.get(name) or from_checkout(name)
    if missing := [f"--{name}" for name in REQUIRED if not fields.get(name)]:
        raise BadInput(f"give {', '.join(missing)}: the environment does not tell")
    return fields


def _parts(patterns: list[str], masker: Masker) -> tuple[list[client.Part], list[str]]:
    files, unmatched = client.expand(patterns)
    parts, problems = client.pack(files, masker)
    problems += [f"no file matches {pattern}" for pattern in unmatched]
    if not parts:
        raise BadInput("; ".join(problems[:3]))
    for problem in problems:
        _warn(problem)
    return parts, problems


def _stored_token(fork: bool) -> str:
    """Empty where OIDC does instead."""
    token = os.environ.get("FLAKYBOT_TOKEN", "").lstrip("\ufeff").strip()
    if not re.fullmatch(r"[!-~]*", token):
        raise BadInput("FLAKYBOT_TOKEN must hold only what `flakybot token` printed")
    if token or os.environ.get("ACTIONS_ID_TOKEN_REQUEST_URL"):
        return token
    if fork:
        raise RetryLater("a fork's build has no token")
    raise BadInput("set FLAKYBOT_TOKEN, or on Actions give the job `id-token: write`")


def _summary(answer: dict[str, Any], job: str) -> str:
    # A test's name is anybody's text, and Actions obeys a line that begins with `::`.
    reasons = "".join(f"\n- {' '.join(one.split())}" for one in answer.get("reasons", []))
    if answer.get("passes") and reasons:
        reasons += "\nKnown flakes explain the failure, so it is excused."
    if answer["status"] == "repeat":
        return f"The server already has this run of {job}.{reasons}"
    counts = ", ".join(
        f"{answer[outcome]:,} {outcome}" for outcome in ("passed", "failed", "skipped")
    )
    return f"Sent {job} to {answer['repository']}: {counts}.{reasons}"


def _warn(text: str) -> None:
    print(f"flakybot: warning: {' '.join(str(text).splitlines())}", file=sys.stderr)
