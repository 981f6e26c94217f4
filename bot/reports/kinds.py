"""Classify a failure from its text: assertion, timeout, crash, network error and so on."""

import re
from functools import lru_cache

from bot.model.results import Kind

_OOM = re.compile(
    r"out of memory|outofmemory|\bmemoryerror|bad_alloc|cudamalloc (?:retry )?failed"
    r"|can(?:not|'t) allocate memory|unable to allocate [\d.]+ [kmgt]i?b|oomkilled|oom-kill"
    r"|oom when allocating|_status_alloc_failed|killed process \d+ .{0,80}total-vm"
)
_INFRASTRUCTURE = re.compile(
    r"no space left on device|disk quota exceeded|not enough space on the disk"
    r"|lost communication with the server|runner has received a shutdown signal"
    r"|(?:agent|slave) went offline|was marked offline|agentofflineexception"
    r"|hudson\.remoting\.\w+exception|connection was broken|cannot connect to the docker daemon"
    r"|no cuda-capable device|cuda driver version is insufficient|uncorrectable ecc error"
    r"|failed to initialize nvml|fallen off the bus"
)
_CRASH = re.compile(
    r"segmentation (?:fault|violation)|segfault|\bsig(?:segv|abrt|bus|ill|fpe|kill)\b|core dumped"
    r"|fatal python error|windows fatal exception|crashed while running|crashed with signal"
    r"|illegal memory access|illegal instruction|bus error|subprocess (?:aborted|killed)"
    r"|^panic: (?!test timed out)|^fatal error: |addresssanitizer|terminate called|double free"
    r"|forked vm terminated|test host process crashed",
    re.MULTILINE,
)
_TOLERANCE = re.compile(
    r"exceeds tolerance|not equal to tolerance|not almost equal|are not close|\b[ra]tol ?="
    r"|the difference between .{0,200} exceeds|\ballclose\b|\bisclose\(|tobecloseto| ± |approx\("
    r"|within (?:\d+ places|[\d.e-]+ delta)|max(?:imum)? (?:absolute|relative) diff|\+/- ?\d"
    r"|^assert \S+ <=? [\d.]+e-\d+|^assert .{0,80}\n.{0,80}where [\d.e-]+ = abs\(|to be close to"
)
_ASSERTED = re.compile(
    r"(?:(?>[\w.]*?assertion)[\w.]*+: )?(?:assert |expect\()|assertionerror: .{0,200} != "
)
_NETWORK = re.compile(
    r"connection ?(?:refused|reset|aborted|error|timed out|closed)"
    r"|connect(?:timeout|exception|error)"
    r"|read ?time(?:d )?out|name or service not known|temporary failure in name resolution"
    r"|could not resolve host|unknownhost|no such host|gaierror|getaddrinfo|max retries exceeded"
    r"|network is unreachable|no route to host|\be(?:connreset|connrefused|timedout|ai_again)\b"
    r"|urlerror|remotedisconnected|incompleteread|ssl(?:eof)?error|socket ?(?:timeout|exception)"
    r"|socket\.timeout|socket hang up|address already in use|dial tcp|i/o timeout|tls handshake"
    r"|http ?error:? (?:5\d\d|429)|\b5\d\d server error|bad gateway|service unavailable"
    r"|gateway time-?out|too many requests"
)
_TIMEOUT = re.compile(
    r"timed[ -]?out|timeout(?:error|exception|expired)|\btimeout\b(?![=_'\"])|deadline ?exceeded"
    r"|exceeded the maximum execution time"
)
_ASSERTION = re.compile(
    r"assert|\bexpect(?:ed|\()|comparisonfailure|^failed(?:: |\n)|did not raise"
    r"|^value of: |not equal|\bwant\b|\bshould\b|condition not satisfied|\b(?:require|check)\(",
    re.MULTILINE,
)
_EXCEPTION = re.compile(
    r"(?![\w.]*(?:assert|comparison|expect))[\w.$]*(?:error|exception)\b(?!: expect)"
)

_IN_ORDER = (
    (_OOM.search, Kind.OOM),
    (_INFRASTRUCTURE.search, Kind.INFRASTRUCTURE),
    (_TOLERANCE.search, Kind.TOLERANCE),
    # `assert reply == "timed out"` compares words, and says nothing of time.
    (_ASSERTED.match, Kind.ASSERTION),
    (_CRASH.search, Kind.CRASH),
    (_NETWORK.search, Kind.NETWORK),
    (_TIMEOUT.search, Kind.TIMEOUT),
    (_EXCEPTION.match, Kind.ERROR),
    (_ASSERTION.search, Kind.ASSERTION),
)


def kind_of(message: str, excerpt: str = "") -> Kind:
    """Classify a failure by its message.

    The excerpt holds source code, so it counts only where the message says too little.
    """
    kind = _kind_in(message[:2000].lower().strip())
    if kind is Kind.CRASH and ran_out_of_memory(excerpt):
        return Kind.OOM
    if not kind and len(message) < 40:
        kind = _kind_in(excerpt[-6000:].lower().strip())
    return kind or Kind.ERROR


def ran_out_of_memory(text: str) -> bool:
    return bool(_OOM.search(text.lower()))


@lru_cache(maxsize=256)
def _kind_in(text: str) -> Kind | None:
    return next((kind for finds, kind in _IN_ORDER if finds(text)), None)
