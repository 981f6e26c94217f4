"""Define and check the size limits for parsing reports and logs. docs/formats.md states them."""

from bot.errors import BadInput

MB = 1024 * 1024

MAX_FILE = 2048 * MB
MAX_JSON = 100 * MB  # a JSON report is held whole
MAX_TAG = 16 * MB
MAX_DEPTH = 100
MAX_DAMAGES = 1000
MAX_LINE = 16_000
MAX_LINES = 30_000_000
FREE_LINES = 1_000_000
MIN_LINE = 16  # bytes on average, for the lines past FREE_LINES
MAX_RESULTS = 2_000_000
MAX_ATTEMPTS = 100  # of one test, where the runner only counts them
MAX_EXCERPTS = 1000  # later failures keep their message only
MAX_ID = 1000  # bytes, so that PostgreSQL can index it
MAX_MESSAGE = 1000
MAX_EXCERPT = 6000
MAX_SEEDS = 50
MAX_VERSIONS = 500

MAX_MEMBERS = 20_000
MAX_NESTING = 3
MAX_UNPACKED = 4096 * MB
MAX_RATIO = 500  # of unpacked to packed bytes, once past FREE_UNPACKED
FREE_UNPACKED = 64 * MB


class NotAReport(BadInput):
    """Nothing in the file can be read as test results."""


class Unreadable(NotAReport):
    """It may have been a report, but it is damaged or past a limit."""


def check_count(results: int) -> None:
    if results > MAX_RESULTS:
        raise Unreadable(f"it holds more than {MAX_RESULTS:,} results")


def check_lines(lines: int, size: int) -> None:
    """Raise Unreadable if a file has too many lines, in all or for its size.

    Reading costs by the line, so a limit on bytes is not enough.
    """
    if lines > MAX_LINES:
        raise Unreadable(f"it holds more than {MAX_LINES:,} lines")
    if lines > FREE_LINES + size // MIN_LINE:
        raise Unreadable(
            f"it holds more than {FREE_LINES:,} lines, of under {MIN_LINE} bytes on average"
        )


def lines_in(data: bytes) -> int:
    """Count lines, including a progress bar's, which end with a carriage return alone."""
    return max(data.count(b"\n"), data.count(b"\r") if b"\r" in data else 0)
