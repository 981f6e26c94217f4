"""`flakybot perform`: from the request in the environment to an answer in a file."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from bot.errors import BadInput
from bot.markers.tree import enable_in
from bot.markers.values import CannotMark, Target
from bot.model.frameworks import framework_named
from bot.model.sent_fields import MAX_ID
from bot.model.trials import Answer, Problem, RanIn, Request, Verified
from bot.runner.perform import checked_out, perform
from bot.runner.processes import Processes

_PLATFORMS = {"linux": "linux", "win32": "windows", "darwin": "macos"}
# By language: the tool whose version CI's matrices vary, and how to ask for it.
_TOOLS = {
    "python": ("python", ["python", "--version"], ["python3", "--version"]),
    "go": ("go", ["go", "env", "GOVERSION"]),
    "javascript": ("node", ["node", "--version"]),
    "java": ("java", ["java", "-version"]),
    "rust": ("rust", ["rustc", "--version"]),
}


def answer_request(output: Path) -> str:
    """Returns a summary with no word from the test: Actions obeys a line that begins with `::`."""
    if not (asked := os.environ.get("FLAKYBOT_REQUEST")):
        raise BadInput("FLAKYBOT_REQUEST is not set; to repeat a test by hand, use flakybot rerun")
    request, folder = Request.from_json(asked), Path.cwd()
    shard = os.environ.get("FLAKYBOT_SHARD") or "1"
    if shard not in map(str, range(1, request.shards + 1)):
        raise BadInput(f"FLAKYBOT_SHARD must be from 1 to {request.shards}")

    # This stands if the process is killed, or has a fault of its own.
    answer = Answer(request.nonce, checked_out(folder), int(shard))
    unfinished = "flakybot perform did not finish; see the job's log"
    _write(output, replace(answer, problem=Problem.ERROR, detail=unfinished))
    with Processes(request.seconds) as processes, processes.stopping_on_signals():
        answer = perform(_seen_from(folder, request), int(shard), folder, processes, _lift)
        _write(output, replace(answer, ran_in=_setting(answer.framework or request.framework)))
    counted: list[Answer | Verified] = [answer, *answer.verified]
    failed, runs = sum(one.failed for one in counted), sum(one.runs for one in counted)
    summary = answer.problem or answer.finding or f"{failed} of {runs} runs failed"
    return f"Wrote {output}: {summary.replace('_', ' ')}"


def _seen_from(folder: Path, request: Request) -> Request:
    """CI may run the tests from a package's folder, and the server names files from the root."""
    top = next((one for one in (folder, *folder.parents) if (one / ".git").exists()), folder)
    if top == folder:
        return request
    path = folder.relative_to(top).as_posix()

    def within(name: str) -> str:
        is_there = (folder / name.partition("::")[0]).exists()
        return name if is_there else name.removeprefix(f"{path}/")

    test, dotted = within(request.test), path.replace("/", ".") + "."
    is_package = (folder / "__init__.py").exists()
    return replace(
        request,
        test=test if is_package else test.removeprefix(dotted),
        file=request.file and within(request.file),
        earlier=tuple(map(within, request.earlier)),
        verify=tuple(
            replace(one, test=within(one.test), file=within(one.file), pattern=within(one.pattern))
            for one in request.verify
        ),
    )


def _setting(framework: str) -> RanIn:
    language = framework_named(framework).language
    tool, *commands = _TOOLS.get(language.id if language else "", ("",))
    version = next(filter(None, (_version(list(command)) for command in commands)), "")
    job = os.environ.get("FLAKYBOT_JOB", "")[:MAX_ID]
    return RanIn(_PLATFORMS.get(sys.platform, ""), str(tool) if version else "", version, job)


def _version(command: list[str]) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    found = re.search(r"\d{1,4}(?:\.\d{1,4}){0,2}", done.stdout + done.stderr)
    return found[0] if found and not done.returncode else ""


def _lift(folder: Path, request: Request) -> list[str]:
    try:
        return enable_in(folder, Target(request.test, request.framework, request.file))
    except CannotMark:
        return []  # if it is still skipped, or is not there, the runner will say so


def _write(output: Path, answer: Answer) -> None:
    try:
        output.write_text(answer.to_json())
    except OSError as error:
        raise BadInput(f"cannot write {output}: {error.strerror}") from None
