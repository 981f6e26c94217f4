"""Run the server's rerun request in a CI job and write the answer: `flakybot perform` and `arm`.

A copy of a CI job runs `arm`, then the job's own test steps, then `perform`. `arm` leaves a
listener behind, which makes the trial while a runner is paused, and `perform` collects its answer.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bot.config.reading import local_config
from bot.errors import BadInput
from bot.markers.tree import enable_in
from bot.markers.values import CannotMark, Target
from bot.model.frameworks import JVM, framework_named, is_named
from bot.model.sent_fields import MAX_ID
from bot.model.trials import ANSWER_FILE, Answer, Problem, RanIn, Request, Verified
from bot.runner import arming
from bot.runner.hooks.report import is_listening
from bot.runner.own_processes import calling
from bot.runner.perform import checked_out, perform
from bot.runner.processes import Processes
from bot.runner.project_command import Listener, may_be_jvm, running
from bot.runner.values import Launch

HOOKS_FOLDER = "FLAKYBOT_HOOKS"
_PLATFORMS = {"linux": "linux", "win32": "windows", "darwin": "macos"}


def answer_request(output: Path, command: Sequence[str] = ()) -> str:
    """Carry out the request in the environment, write the answer to `output`, and return a summary.

    The summary has no word from the test, since Actions obeys a line that begins with `::`.
    """
    arming.restore_library_path()
    request, shard = _asked()
    if hooks := os.environ.get(HOOKS_FOLDER):
        answer = _collect(Path(hooks), output)
    else:
        _write_unfinished(output, request, shard)
        lifted = _lift(request)
        with running(command, Path.cwd(), _needs_jvm_hook(request)) as listener:
            answer = _answer(request, shard, output, lifted, listener)
    counted: list[Answer | Verified] = [answer, *answer.verified]
    failed, runs = sum(part.failed for part in counted), sum(part.runs for part in counted)
    summary = answer.problem or answer.finding or f"{failed} of {runs} runs failed"
    return f"Wrote {output}: {summary.replace('_', ' ')}"


def arm() -> str:
    """Put the hooks into the environment of the job's later steps, and start their listener."""
    arming.restore_library_path()
    request, shard = _asked()
    if not all(map(os.environ.get, ("GITHUB_ENV", "GITHUB_PATH"))):
        raise BadInput("arm is a step of GitHub Actions; elsewhere, use perform -- COMMAND")
    framework = framework_named(request.framework)
    has_hook = framework.driver or framework.id == "unittest" or not is_named(request.framework)
    if not has_hook or _has_own_command():
        return "No hook is needed: flakybot perform will start the test itself."
    folder = Path(tempfile.mkdtemp(prefix="flakybot-", dir=os.environ.get("RUNNER_TEMP"))).resolve()
    _write_unfinished(folder / ANSWER_FILE, request, shard)
    lifted = _lift(request)  # now, since the test step may compile the test
    with Processes() as processes:
        arming.write_hooks(folder, processes, _needs_jvm_hook(request))
    words = calling(listen, str(folder), "lifted" * lifted)
    with (folder / "log").open("wb") as log:
        subprocess.Popen(
            [*arming.own_python(folder), *words],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    variables = arming.armed(folder, os.environ) | {HOOKS_FOLDER: str(folder)}
    # GitHub refuses NODE_OPTIONS here. A step can pass it on from the other name.
    variables["FLAKYBOT_NODE_OPTIONS"] = variables.pop("NODE_OPTIONS")
    if path := variables.pop("PATH", None):
        _append("GITHUB_PATH", path.partition(os.pathsep)[0])
    for name, value in variables.items():
        end = uuid.uuid4().hex
        _append("GITHUB_ENV", f"{name}<<{end}\n{value}\n{end}")
    return "The hooks are set. The trial will be made when a test step starts the test's runner."


def listen(hooks: str, lifted: str) -> None:
    """Wait for the hooked runner, and answer the request. `arm` runs this in the background."""
    arming.restore_library_path()
    folder = Path(hooks)
    listener = Listener(folder, lambda: "" if (folder / "ended").exists() else None)
    with listener.listening():
        _answer(*_asked(), folder / ANSWER_FILE, bool(lifted), listener)


def _collect(hooks: Path, output: Path) -> Answer:
    (hooks / "ended").touch()
    while is_listening(hooks):
        time.sleep(0.05)
    sys.stderr.write((hooks / "log").read_text(errors="replace"))  # only a fault of our own
    answer = Answer.from_json((hooks / ANSWER_FILE).read_bytes())
    _write(output, answer)
    return answer


def _asked() -> tuple[Request, int]:
    if not (asked := os.environ.get("FLAKYBOT_REQUEST")):
        raise BadInput("FLAKYBOT_REQUEST is not set; to repeat a test by hand, use flakybot rerun")
    request, shard = Request.from_json(asked), os.environ.get("FLAKYBOT_SHARD") or "1"
    if shard not in map(str, range(1, request.shards + 1)):
        raise BadInput(f"FLAKYBOT_SHARD must be from 1 to {request.shards}")
    return _seen_from(Path.cwd(), request), int(shard)


def _answer(
    request: Request, shard: int, output: Path, lifted: bool, listener: Listener | None
) -> Answer:
    with Processes(request.seconds) as processes, processes.stopping_on_signals():
        answer = perform(request, shard, Path.cwd(), processes, lifted, listener)
        setting = _setting(
            answer.framework or request.framework, listener.used if listener else None
        )
        _write(output, replace(answer, ran_in=setting))
    return answer


def _write_unfinished(output: Path, request: Request, shard: int) -> None:
    """Write a "did not finish" answer, which stands if the process is killed or crashes."""
    answer = Answer(request.nonce, checked_out(Path.cwd()), shard)
    unfinished = "flakybot perform did not finish; see the job's log"
    _write(output, replace(answer, problem=Problem.ERROR, detail=unfinished))


def _has_own_command() -> bool:
    try:
        return bool(local_config(Path.cwd()).rerun.command)
    except BadInput:
        return False  # the answer will name the fault


def _needs_jvm_hook(request: Request) -> bool:
    names = [changed.framework for changed in request.verify] or [request.framework]
    is_open = not all(map(is_named, names)) and may_be_jvm(Path.cwd())
    return is_open or any(framework_named(name).language is JVM for name in names)


def _append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as file:
        file.write(text + "\n")


def _seen_from(folder: Path, request: Request) -> Request:
    """Return the request with its test names and files made relative to `folder`.

    CI may run the tests from a package's folder, and the server names files from the root.
    """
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


def _setting(framework: str, launch: Launch | None) -> RanIn:
    language = framework_named(framework).language
    row = language.tool if language else None
    tool, commands = (
        (row.name, [line.split() for line in row.version_commands]) if row else ("", [])
    )
    if launch and tool == "java":
        commands = [[launch.words[0], "-version"]]
    environment = launch.environment if launch else os.environ
    asked = (_version(list(command), environment) for command in commands)
    version = (launch and launch.details.get("version")) or next(filter(None, asked), "")
    job = os.environ.get("FLAKYBOT_JOB", "")[:MAX_ID]
    platform = _PLATFORMS.get(sys.platform, "")
    return RanIn(platform, str(tool) if version else "", version, job, hooked=bool(launch))


def _version(command: list[str], environment: Mapping[str, str]) -> str:
    try:
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, errors="replace", timeout=30
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    found = re.search(r"\d{1,4}(?:\.\d{1,4}){0,2}", done.stdout + done.stderr)
    return found[0] if found and not done.returncode else ""


def _lift(request: Request) -> bool:
    """Take the skip marker off in this checkout, if asked to. Return whether there was one."""
    try:
        target = Target(request.test, request.framework, request.file)
        return request.lift and bool(enable_in(Path.cwd(), target))
    except (CannotMark, BadInput):
        return False  # if it is still skipped, or is not there, the runner will say so


def _write(output: Path, answer: Answer) -> None:
    try:
        output.write_text(answer.to_json())
    except OSError as error:
        raise BadInput(f"cannot write {output}: {error.strerror}") from None
