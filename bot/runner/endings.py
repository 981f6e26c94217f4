"""Build the error message and excerpt for a test process that crashed, hung or did not start."""

import re
import signal

from bot.runner.values import Execution

MAX_LINES = 30
_MACHINERY = re.compile(
    r'^\s+File ".*[/\\](_pytest|pluggy|runner[/\\]plugin)[/\\]|^Extension modules:|^\s*$'
)
_ERROR = re.compile(r"(?i)error\b|\.go:\d+:\d+: |^E +[\w.]+(?:Warning|Exception): ")


def died(code: int | None, output: str, timeout: float) -> Execution:
    """Return a crash or timeout result. `code` is None for a hang, and negative for a signal."""
    excerpt = last_lines(output)
    if code is None:
        return Execution(
            "timeout", message=f"Timeout: still running after {timeout:g} s", excerpt=excerpt
        )
    if -code in set(signal.Signals):
        message = f"{signal.strsignal(-code)} ({signal.Signals(-code).name})"
    else:
        message = f"The process exited with code {code} before the test ended"
    return Execution("crash", message=message, excerpt=excerpt)


def last_lines(output: str) -> str:
    lines = [line for line in output[-100_000:].splitlines() if not _MACHINERY.search(line)]
    return "\n".join(lines[-MAX_LINES:])


def gist(output: str) -> str:
    """Return the line that most likely says why a tool would not start."""
    lines = [line.strip() for line in last_lines(output).splitlines()]
    errors = [line for line in lines if _ERROR.search(line)]
    return (errors or lines or ["it printed nothing"])[-1].removeprefix("E ").strip()[:500]
