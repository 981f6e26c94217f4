"""`report.py RUNNER DETAILS WORD...` records that a runner is starting, and waits for flakybot.

DETAILS is a JSON object, and the words are the runner's command line. The exit code is flakybot's
reply: 0 to end the runner so that the command goes on, 1 to fail it, and 75 to let it run.
"""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

GO_ON, STOP, RUN = 0, 1, 75
SILENT_SECONDS = 120  # after which the listener is taken to be dead
HERE = Path(__file__).parent
# Go and cargo send every program that they run through here, also for `go run` and `cargo run`.
TEST_PROGRAM = {"go": r"\.test(\.exe)?$", "cargo": r"-[0-9a-f]{16}(\.exe)?$"}


def is_listening(folder: Path) -> bool:
    try:
        return time.time() - (folder / "listening").stat().st_mtime < SILENT_SECONDS
    except FileNotFoundError:
        return False


def report(runner: str, details: str, words: list[str]) -> int:
    name = f"{time.time_ns()}-{os.getpid()}"
    launch = {
        "runner": runner,
        "words": words,
        "folder": str(Path.cwd()),
        "environment": dict(os.environ),
        "details": json.loads(details),
    }
    with suppress(FileNotFoundError):  # flakybot has finished, and removed this folder
        (HERE / f"{name}.draft").write_text(json.dumps(launch))
        (HERE / f"{name}.draft").replace(HERE / f"{name}.launch")
        while is_listening(HERE):
            if (reply := HERE / f"{name}.reply").exists():
                return int(reply.read_text())
            time.sleep(0.01)
    print(f"flakybot is done, so it stopped {runner} before any other test ran.", file=sys.stderr)
    return STOP


def main(runner: str, details: str, *words: str) -> int:
    if (own := os.environ.pop("FLAKYBOT_LIBRARY_PATH", None)) is not None:
        del os.environ["LD_LIBRARY_PATH"]  # only flakybot's Python needed it
        os.environ.update({"LD_LIBRARY_PATH": own} if own else {})
    if runner not in TEST_PROGRAM:
        return report(runner, details, list(words))
    is_test = any(re.search(TEST_PROGRAM[runner], word) for word in words)
    with suppress(OSError):  # the flags of `go test`, for a second build of the same kind
        parent = os.fsdecode(Path(f"/proc/{os.getppid()}/cmdline").read_bytes())
        details = json.dumps({**json.loads(details), "parent": parent.split("\0")})
    code = report(runner, details, list(words)) if is_test else RUN
    if code == RUN and sys.platform != "win32":
        os.execvp(words[0], words)
    return subprocess.call(words) if code == RUN else code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
