"""Define and validate the JSON request sent to a rerun workflow, and the answer it returns."""

import base64
import json
import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    StrictBool,
    TypeAdapter,
    ValidationError,
)

from bot.errors import BadInput
from bot.model.diagnoses import Explanation, Trigger, Unexplained, Weakness
from bot.model.fixes import Fix, Proof
from bot.model.results import SEED_NAME, SEED_VALUE, Kind, Seed, usable_seeds
from bot.model.sent_fields import (
    MAX_ID,
    MAX_NAMED,
    MAX_SEED_SETS,
    Count,
    Id,
    Ids,
    Nonce,
    Seeds,
    SeedSets,
    Signature,
    Text,
    sent,
)

VERSION = 1
ANSWER_FILE = "flakybot-answer.json"
ARTIFACT_PREFIX = "flakybot-answer-"  # then the shard, counted from 1

MAX_REQUEST = 60_000  # GitHub allows 65,535 characters for all inputs together
MAX_ANSWER = 4_000_000
MAX_ORDER_BYTES = 32_000_000
MAX_CAUSES = 20
MAX_VERIFIED = 100  # one changed test may turn out to be several

T = TypeVar("T")


class Mode(StrEnum):
    RERUN = "rerun"
    BISECT = "bisect"


class TrialState(StrEnum):
    ORDERED = "ordered"
    SENT = "sent"  # a dispatch has left, and may or may not have arrived
    RUNNING = "running"  # or waiting for a machine
    # The rest are endings.
    ANSWERED = "answered"  # the answer may still name a `problem`, or be `partial`
    NO_WORKFLOW = "no-workflow"
    NO_COPY = "no-copy"  # the workflow has no copy of the CI job
    REFUSED = "refused"  # it could not be started
    OLD_RUNNER = "old-runner"  # its answer is not used
    CANCELLED = "cancelled"
    UNANSWERED = "unanswered"  # it ended without an answer that can be used
    TIMED_OUT = "timed-out"  # it never reported


class Company(StrEnum):
    """What runs before the test, in the same process."""

    ALONE = "alone"
    ORDER = "order"  # `Request.earlier`; if that is empty, the tests collected before it
    FILE = "file"  # the earlier tests of its file


class Problem(StrEnum):
    """Why the test could not be run."""

    UNKNOWN = "unknown"  # `Answer.candidates` holds near matches
    AMBIGUOUS = "ambiguous"  # `Answer.candidates` holds the tests of that name
    SKIPPED = "skipped"
    BUILD_FAILED = "build_failed"  # it does not compile, or its module does not import
    ERROR = "error"  # anything else, such as no runner for its framework


class Bisected(StrEnum):
    """What a bisection found."""

    POLLUTERS = "polluters"  # it fails after `Answer.polluters`, and needs all of them
    CUMULATIVE = "cumulative"  # no few tests are to blame: many of them add up
    FAILS_ALONE = "fails_alone"
    PASSES = "passes"  # it passed after all the earlier tests
    UNSTEADY = "unsteady"  # one order both passed and failed
    UNFINISHED = "unfinished"  # time ran out


@dataclass(frozen=True)
class ChangedTest:
    """A test that a branch adds or edits."""

    test: Id
    file: Id
    framework: Annotated[str, sent(max_length=40)]
    pattern: Id = ""  # shell-style, of its cases' ids, in case its runner knows no such test
    is_new: StrictBool = False


@dataclass(frozen=True)
class Verified:
    """How a changed test fared. With no runs and no problem, the budget left it out."""

    test: Id
    runs: Count = 0  # plain repeats
    failed: Count = 0
    message: Text = ""  # of its commonest failure, or the problem in the runner's words
    reproduce: Text = ""  # a shell command; untrusted like the rest
    problem: Problem | None = None
    weakness: Weakness | None = None  # what a diagnosis found
    diagnosed: StrictBool = False  # the budget left time for one

    @property
    def is_flaky(self) -> bool:
        return 0 < self.failed < self.runs


@dataclass(frozen=True)
class Request:
    nonce: Nonce
    commit: Annotated[str, sent(pattern="^[0-9a-f]{7,64}$")]
    test: Annotated[str, sent(min_length=1, max_length=MAX_ID)]  # an id, a key or a typed name
    framework: Annotated[str, sent(max_length=40)] = ""  # empty: tell from the checkout
    file: Id | None = None
    mode: Mode = Mode.RERUN
    runs: Count = 100  # with fresh seeds, over all shards together
    shards: Annotated[int, sent(strict=True, ge=1, le=256)] = 1
    seconds: Annotated[float, sent(strict=True, ge=1, le=7 * 86_400)] = 1800  # for each shard
    # `VALUE` or `NAME=VALUE`, for every run
    seed: Annotated[str, sent(min_length=1, max_length=300)] | None = None
    replay: SeedSets = ()  # shard 1 tries these first; a bisection runs under the first
    company: Company = Company.ALONE
    earlier: tuple[str, ...] = ()  # in the order they ran, or just the polluters
    lift: StrictBool = False  # lift the test's skip marker, in that checkout only
    diagnose: StrictBool = False  # instead of a rerun; gives `Answer.explanation`
    signatures: Annotated[tuple[Signature, ...], sent(max_length=MAX_CAUSES)] = ()  # CI's errors
    error: Text = ""  # one of them with its traceback, where a diagnosis looks first
    hosts: Ids = ()  # that a diagnosis may connect to, such as the job's services
    trigger: Trigger | None = None  # make the runs under it; gives `Answer.triggered`
    # Try these in place of `test`; gives `Answer.verified`.
    verify: Annotated[tuple[ChangedTest, ...], sent(max_length=MAX_NAMED)] = ()
    # Instead of a rerun, fix the test by rule; gives `Answer.fix`. It is diagnosed first, as with
    # `diagnose`, which gives `Answer.explanation`.
    fix: StrictBool = False
    # With `trigger`: prove that the changes since this commit are a fix; gives `Answer.proof`.
    prove_since: Annotated[str, sent(pattern="^[0-9a-f]{0,64}$")] = ""

    def runs_of(self, shard: int) -> int:
        return self.runs // self.shards + (shard <= self.runs % self.shards)

    def to_json(self) -> str:
        """Serialise the request for the workflow.

        Seeds that cannot be passed on are dropped, and so is an order too long to fit.
        """
        replay = tuple(filter(None, map(usable_seeds, self.replay)))[:MAX_SEED_SETS]
        bare = replace(self, earlier=(), replay=replay)
        text = _dump(bare, earlier=_pack(self.earlier))
        if len(text) > MAX_REQUEST:
            text = _dump(bare, earlier="")
        self.from_json(text)  # refuse here what the workflow would refuse minutes later
        return text

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        fields = _load(text, "the request", MAX_REQUEST)
        earlier = _unpack(fields.pop("earlier", ""))
        request = _validated(cls, fields, "the request")
        _check_seeds(request.replay, "the request")
        _check_seeds([request.trigger.seeds] if request.trigger else [], "the request")
        if request.seed and not re.fullmatch(f"(?:(?:{SEED_NAME})=)?{SEED_VALUE}", request.seed):
            raise BadInput("the seed must be VALUE or NAME=VALUE, of letters and digits")
        return replace(request, earlier=earlier)


def workflow_inputs(request: Request, labels: Sequence[str], job: str) -> dict[str, str]:
    """Build the inputs of deploy/flakybot-rerun.yml. `labels` are the failed job's `runs-on`."""
    return {
        "nonce": request.nonce,
        "commit": request.commit,
        "runs-on": json.dumps(list(labels) or ["ubuntu-latest"]),
        "job": job[:1000],
        "shards": json.dumps(list(range(1, request.shards + 1))),
        "request": request.to_json(),
    }


@dataclass(frozen=True)
class Cause:
    """The failures that share a signature. The words and the command are the first one's."""

    signature: Annotated[str, sent(max_length=200)]
    outcome: Annotated[str, sent(pattern="^(failed|crash|timeout)$")]
    count: Count
    message: Text = ""
    excerpt: Text = ""
    kind: Kind = Kind.ERROR
    seeds: SeedSets = ()  # of its first failures, one set each
    reproduce: Text = ""  # a shell command; untrusted like the rest


@dataclass(frozen=True)
class Replay:
    """One set of seeds, tried several times."""

    seeds: Seeds
    runs: Count
    failed: Count
    recorded: StrictBool = False  # it came with the request, not from a failure of this rerun


@dataclass(frozen=True)
class RanIn:
    """The setting that a trial really had."""

    platform: Annotated[str, sent(max_length=40)] = ""  # linux, windows or macos
    tool: Annotated[str, sent(max_length=40)] = ""  # a key of frameworks.TOOLS
    version: Annotated[str, sent(max_length=40)] = ""  # of that tool
    job: Id = ""  # the CI job whose set-up the workflow copied, if it says
    hooked: StrictBool = False  # the project's own command started the runner


@dataclass(frozen=True)
class Answer:
    """A trial's results, sent from CI. `from_json` bounds them, but their text is untrusted."""

    nonce: Nonce
    commit: Annotated[str, sent(pattern="^[0-9a-f]{0,64}$")]  # as checked out; empty if unknown
    shard: Annotated[int, sent(strict=True, ge=0, le=256)] = 1  # 0 once combined
    test: Id = ""  # as the runner spells it
    framework: Annotated[str, sent(max_length=40)] = ""
    problem: Problem | None = None
    detail: Text = ""  # the problem in the runner's words
    candidates: Ids = ()
    runs: Count = 0  # fresh runs that passed or failed; neither replays nor skips
    failed: Count = 0
    causes: Annotated[tuple[Cause, ...], sent(max_length=MAX_CAUSES)] = ()  # commonest first
    replays: Annotated[tuple[Replay, ...], sent(max_length=2 * MAX_SEED_SETS)] = ()
    finding: Bisected | None = None
    polluters: Ids = ()
    reproduce: Text = ""  # a bisection's shell command
    seconds: Annotated[float, sent(strict=True, ge=0, le=10**9)] = 0
    partial: StrictBool = False  # fewer runs than asked for
    notes: Annotated[tuple[Text, ...], sent(max_length=10)] = ()  # such as why it cannot fork
    ran_in: RanIn | None = None  # None if the runner was killed
    explanation: Explanation | None = None
    controlled: StrictBool = True  # each control of a diagnosis had all of flakybot's hooks in it
    # Whether `runs` were made under `Request.trigger`. False: it no longer applies, since its line
    # or its polluter is gone. None: there was none.
    triggered: StrictBool | None = None
    verified: Annotated[tuple[Verified, ...], sent(max_length=MAX_VERIFIED)] = ()
    fix: Fix | None = None
    proof: Proof | None = None

    def to_json(self) -> str:
        return _dump(self)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        fields = {"controlled": False} | _load(text, "the answer", MAX_ANSWER)
        answer = _validated(cls, fields, "the answer")
        _check_seeds([seeds for cause in answer.causes for seeds in cause.seeds], "the answer")
        _check_seeds([replay.seeds for replay in answer.replays], "the answer")
        explanation = answer.explanation or Explanation()
        counted: list[Replay | Verified | Unexplained] = [*answer.replays, *answer.verified]
        counted += filter(None, [explanation.unexplained])
        if not sum(cause.count for cause in answer.causes) <= answer.failed <= answer.runs or any(
            one.failed > one.runs for one in counted
        ):
            raise BadInput("the answer counts more failures than runs")
        weaknesses = [explanation.found, explanation.second, *(v.weakness for v in answer.verified)]
        weaknesses += [answer.fix.weakness] if answer.fix else []
        for one in filter(None, weaknesses):
            _check_seeds([one.trigger.seeds], "the answer")
            if one.failed > one.runs or one.control_failed > one.control_runs:
                raise BadInput("the answer counts more failures than runs")
        return answer


def combine(answers: Sequence[Answer], shards: int = 0) -> Answer:
    """Merge the shards' answers into one. Give `shards` to have a missing one make it partial."""
    answers = sorted({answer.shard: answer for answer in answers}.values(), key=lambda a: a.shard)
    if len({(answer.nonce, answer.commit) for answer in answers}) != 1:
        raise BadInput("the shards do not answer one request at one commit")
    ran = [answer for answer in answers if answer.problem is None]
    causes: dict[tuple[str, str], Cause] = {}
    for cause in (cause for answer in ran for cause in answer.causes):
        if first := causes.get(key := (cause.outcome, cause.signature)):
            seeds = (first.seeds + cause.seeds)[:MAX_SEED_SETS]
            cause = replace(first, count=first.count + cause.count, seeds=seeds)
        causes[key] = cause
    explained = [answer.explanation for answer in ran if answer.explanation]
    triggered = [answer.triggered for answer in ran]
    return replace(
        (ran or answers)[0],
        explanation=max(explained, key=lambda one: bool(one.found), default=None),
        triggered=None if None in triggered or not ran else all(triggered),
        shard=0,
        runs=sum(answer.runs for answer in ran),
        failed=sum(answer.failed for answer in ran),
        causes=tuple(sorted(causes.values(), key=lambda cause: -cause.count))[:MAX_CAUSES],
        replays=tuple(replay for answer in ran for replay in answer.replays)[: 2 * MAX_SEED_SETS],
        seconds=sum(answer.seconds for answer in answers),
        partial=len(ran) < max(shards, len(answers)) or any(answer.partial for answer in ran),
        notes=tuple(dict.fromkeys(note for answer in answers for note in answer.notes))[:10],
    )


def _dump(value: Request | Answer, **instead: str) -> str:
    return json.dumps({"version": VERSION, **asdict(value), **instead}, separators=(",", ":"))


def _load(text: str | bytes, what: str, most: int) -> dict[str, Any]:
    if len(text) > most:
        raise BadInput(f"{what} is longer than {most:,} characters")
    try:
        fields = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except (ValueError, RecursionError):
        raise BadInput(f"{what} is not JSON") from None
    if not isinstance(fields, dict):
        raise BadInput(f"{what} is not a JSON object")
    if type(found := fields.pop("version", None)) is not int or found != VERSION:
        raise BadInput(
            f"{what} is not of version {VERSION}; run the same flakybot in CI as on the server"
        )
    return fields


def _validated(kind: type[T], fields: dict[str, Any], what: str) -> T:
    """Validate JSON fields into `kind`, or raise BadInput.

    Unknown keys are left out, so that a field can be added without a new version.
    """
    try:
        return TypeAdapter(kind).validate_python(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(f"{what}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None


def _check_seeds(sets: Iterable[tuple[Seed, ...]], what: str) -> None:
    if any(usable_seeds(seeds) != seeds for seeds in sets):
        raise BadInput(f"{what} holds a seed that is not a plain name and value")


def _pack(tests: Sequence[str]) -> str:
    if not tests:
        return ""
    return base64.b64encode(zlib.compress(json.dumps(tests).encode(), 9)).decode()


def _unpack(packed: object) -> tuple[str, ...]:
    if packed == "":
        return ()
    try:
        data = base64.b64decode(str(packed), validate=True)
        tests = json.loads(zlib.decompressobj().decompress(data, MAX_ORDER_BYTES))
    except (ValueError, RecursionError, zlib.error):
        tests = None
    if not isinstance(tests, list) or not all(isinstance(test, str) for test in tests):
        raise BadInput("the request: earlier is not a packed list of tests")
    return tuple(tests)
