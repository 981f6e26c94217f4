"""Write and parse the comments that record a rerun workflow's source jobs and checksum.

They show whether CI has changed since it was generated, and whether someone has edited it.
"""

import json
import re
from collections.abc import Iterator
from hashlib import sha256

from bot.init.ci_jobs import CopiedCi, Evidence

_COPIED = re.compile(r"^# Copied from (.+) \((\w{12})\)$", re.MULTILINE)
_EVIDENCE = re.compile(r"^# Test steps of (.+?): (\[.*\])$", re.MULTILINE)
_UNEDITED = re.compile(r"^# Checksum (\w{12})\n", re.MULTILINE)


def header(ci: CopiedCi) -> str:
    lines = [f"# Copied from {job.copy.source} ({digest(job.essence)})" for job in ci.jobs]
    lines += [f"# Test steps of {job}: {json.dumps(seen)}" for job, seen in ci.evidence.items()]
    return "".join(" ".join(line.splitlines()) + "\n" for line in lines)


def evidence_in(text: str) -> Evidence:
    """Return each job's test steps, as an earlier `init` recorded them from logs or `--job`."""
    return dict(_evidence(text))


def with_checksum(text: str) -> str:
    return f"{text}# Checksum {digest(text)}\n"


def is_unedited(text: str) -> bool:
    found = _UNEDITED.search(text)
    return found is not None and found[1] == digest(_UNEDITED.sub("", text))


def is_a_copy(text: str) -> bool:
    return bool(_COPIED.search(text))


def drifted(text: str, ci: CopiedCi) -> list[str]:
    """Return the CI jobs that are new, changed or gone since the workflow was copied from them."""
    then = dict(_COPIED.findall(text))
    now = {job.copy.source: digest(job.essence) for job in ci.jobs}
    return sorted(job for job in {*then, *now} if then.get(job) != now.get(job))


def digest(text: str) -> str:
    return sha256(text.encode(errors="replace")).hexdigest()[:12]


def _evidence(text: str) -> Iterator[tuple[str, list[str]]]:
    for job, headings in _EVIDENCE.findall(text):
        try:
            yield job, [str(heading) for heading in json.loads(headings)]
        except (ValueError, RecursionError):
            continue  # a person has edited the comment
