"""Define and validate the fields that describe an uploaded run, for client and server alike."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from bot.errors import BadInput
from bot.model.controls import UNSTORABLE

ROUTE = "/api/v1/runs"
MAX_BYTES = 100 * 2**20  # of all files together, as sent
MAX_FILES = 5000
MAX_FIELD = 1000  # characters
MAX_ENV = 50

REPOSITORY = re.compile(r"[A-Za-z0-9][\w-]{0,99}/(?!\.\.?$)[\w.-]{1,100}", re.ASCII)
COMMIT = re.compile(r"[0-9a-fA-F]{7,64}")
REQUIRED = ("commit", "job", "run")

_FLAGS = {"": False, "0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim:
    """What an upload says about its run.

    Nothing here is believed until it has been checked against the credential and GitHub.
    """

    repo: str = ""
    commit: str
    head: str = ""
    base: str = ""  # what was merged into `head`, where `commit` is a merge that GitHub lacks
    branch: str = ""
    pull_request: int | None = None
    fork: bool = False
    job: str
    shard: str = ""
    run: str
    attempt: int = 1
    runner: str = ""
    build_url: str = ""
    finished_at: datetime | None = None
    gate: int | None = None  # the tests' exit code, to be excused if known flakes explain it
    env: dict[str, str] = field(default_factory=dict)


def read_claim(fields: Mapping[str, str], env: Sequence[str] = ()) -> Claim:
    """Validate an upload's fields into a `Claim`, or raise BadInput.

    Unknown fields are ignored, so that a newer command can talk to an older server.
    """
    given = {name: _text(name, fields.get(name, "")) for name in Claim.__dataclass_fields__}
    if missing := [name for name in REQUIRED if not given[name]]:
        raise BadInput(f"missing: {', '.join(missing)}")
    if given["fork"].lower() not in _FLAGS:
        raise BadInput("fork must be true or false")
    if given["build_url"] and not given["build_url"].startswith(("https://", "http://")):
        raise BadInput("build_url must start with https:// or http://")
    return Claim(
        repo=given["repo"] and check_repository(given["repo"]),
        commit=_commit("commit", given["commit"]),
        head=given["head"] and _commit("head", given["head"]),
        base=given["base"] and _commit("base", given["base"]),
        branch=given["branch"].removeprefix("refs/heads/"),
        pull_request=_number("pull_request", given["pull_request"]),
        fork=_FLAGS[given["fork"].lower()],
        job=given["job"],
        shard=given["shard"],
        run=given["run"],
        attempt=_number("attempt", given["attempt"]) or 1,
        runner=given["runner"],
        build_url=given["build_url"],
        finished_at=_moment(given["finished_at"]),
        gate=0 if given["gate"] == "0" else _number("gate", given["gate"]),
        env=_settings(env),
    )


def check_repository(name: str) -> str:
    if not REPOSITORY.fullmatch(name):
        raise BadInput(f"the repository must be OWNER/REPO, not {name[:100]!r}")
    return name


def _text(name: str, value: str) -> str:
    most = 300 if name in ("job", "run", "shard") else MAX_FIELD  # those three are indexed
    if len(value) > most:
        raise BadInput(f"{name} is longer than {most} characters")
    if UNSTORABLE.search(value := value.strip()) or "\n" in value or "\t" in value:
        raise BadInput(f"{name} must be one line of UTF-8 text")
    return value


def _commit(name: str, value: str) -> str:
    if not COMMIT.fullmatch(value):
        raise BadInput(f"{name} must be a commit's hash, not {value[:70]!r}")
    return value.lower()


def _number(name: str, value: str) -> int | None:
    if value and not re.fullmatch(r"[1-9][0-9]{0,8}", value):
        raise BadInput(f"{name} must be a whole number from 1, not {value[:20]!r}")
    return int(value) if value else None


def _moment(value: str) -> datetime | None:
    if not value:
        return None
    try:
        moment = datetime.fromisoformat(value)
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise BadInput("finished_at must be a time such as 2026-09-01T01:15:00Z") from None


def _settings(pairs: Sequence[str]) -> dict[str, str]:
    if len(pairs) > MAX_ENV:
        raise BadInput(f"env is given more than {MAX_ENV} times")
    parts = [_text("env", pair).partition("=") for pair in pairs]
    if not all(name and equals for name, equals, _ in parts):
        raise BadInput("env must be NAME=VALUE")
    return {name: value for name, _, value in parts}
