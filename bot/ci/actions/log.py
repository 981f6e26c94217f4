"""Parse an Actions job log for its checkouts, artifact uploads and runner image.

A fork can forge any of these.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import BinaryIO

OPENING = 4 << 20  # checkouts come before the tests
MOST_UPLOADS = 500  # GitHub's limit for one job
_CHUNK = 1 << 20
_LINE = 2000

_STAMP = re.compile(r"^\ufeff?(?:\d{4}-\d\d-\d\dT[\d:.]+Z )?|\r", re.MULTILINE)
_SHA = "[0-9a-f]{40}"
_GIT = r'^(?:##)?\[command\](?:"[^"\n]{1,200}"|\S{1,200}) '
_SYNCING = re.compile(r"^Syncing repository: (\S+)$", re.MULTILINE)
_REF = re.compile(rf"{_GIT}checkout --progress --force (?:-B \S+ )?(\S+)$", re.MULTILINE)
_COMMIT = re.compile(rf"{_GIT}log -1 --format=(?>\S*?%H)\S*+\n'?({_SHA})'?$", re.MULTILINE)
_FETCHED = re.compile(rf"{_GIT}.{{0,400}} origin \+?({_SHA})\b", re.MULTILINE)
_MERGE = re.compile(rf"^HEAD is now at \w+ Merge ({_SHA}) into ({_SHA})$", re.MULTILINE)
_ABBREVIATED = re.compile(r"^HEAD is now at ([0-9a-f]{7,40}) Merge ", re.MULTILINE)  # checkout@v1
_IMAGE = re.compile(r"^(?:Image|Environment): (\S{1,60})\nVersion: (\S{1,60})$", re.MULTILINE)
_UPLOAD = re.compile(
    rb" has been successfully uploaded!"
    rb"(?: Final size is \d+ bytes\. Artifact ID is (\d{1,19})(?!\d))?"
)


@dataclass(frozen=True, slots=True)
class Checkout:
    repository: str
    commit: str
    ref: str = ""  # refs/remotes/pull/7/merge, refs/remotes/origin/main, refs/tags/v1, or a commit
    head: str = ""  # these two for a pull request's trial merge
    base: str = ""

    @property
    def pull(self) -> int | None:
        found = re.fullmatch(r"refs/(?:remotes/)?pull/(\d{1,9})/(?:merge|head)", self.ref)
        return int(found[1]) if found else None

    @property
    def branch(self) -> str:
        """Return the branch or tag that was checked out, or ""."""
        found = re.fullmatch(r"refs/(?:remotes/origin|tags)/(.+)", self.ref)
        return found[1] if found else ""


@dataclass(frozen=True, slots=True)
class ArtifactUpload:
    name: str
    id: int | None  # upload-artifact prints it from v4


@dataclass(frozen=True, slots=True)
class LogFacts:
    checkouts: tuple[Checkout, ...] = ()
    uploads: frozenset[ArtifactUpload] = frozenset()
    image: str = ""  # of a hosted runner, with its version
    downloads_artifacts: bool = False
    merges_artifacts: bool = False


def read_facts(log: BinaryIO) -> LogFacts:
    log.seek(0)
    opening = _STAMP.sub("", log.read(OPENING).decode(errors="replace"))
    image = _IMAGE.search(opening, 0, 10_000)
    facts = LogFacts(tuple(_checkouts(opening)), image=" ".join(image.groups()) if image else "")
    for text in _blocks(log):
        facts = replace(
            facts,
            uploads=facts.uploads.union(islice(_uploads(text), MOST_UPLOADS - len(facts.uploads))),
            downloads_artifacts=facts.downloads_artifacts or b"/download-artifact@" in text,
            merges_artifacts=facts.merges_artifacts or b"/upload-artifact/merge@" in text,
        )
    return facts


def spell_out_timeout(log: BinaryIO) -> None:
    """Rewrite the log's "canceled" line, in place, to say that the job timed out.

    A job that ran out of time only prints that it was cancelled, which blames no test.
    """
    said, meant = b"##[error]The operation was canceled.", b"##[error]The job has timed out."
    for block in _blocks(log):
        if said in block:
            log.seek(block.index(said) - len(block), os.SEEK_CUR)
            log.write(meant.ljust(len(said)))
            return


def _blocks(log: BinaryIO) -> Iterator[bytes]:
    log.seek(0)
    while block := log.read(_CHUNK):
        yield block + log.readline(_LINE)


def _uploads(text: bytes) -> Iterator[ArtifactUpload]:
    for found in _UPLOAD.finditer(text):
        line = text[max(found.start() - 400, 0) : found.start()].rpartition(b"\n")[2]
        if name := line.partition(b"Artifact ")[2]:
            yield ArtifactUpload(name.decode(errors="replace"), int(found[1]) if found[1] else None)


def _checkouts(opening: str) -> Iterator[Checkout]:
    parts = _SYNCING.split(opening, maxsplit=20)[1:]
    for repository, text in zip(parts[::2], parts[1::2], strict=True):
        step = text.partition("\n##[group]Run ")[0]
        if commit := _COMMIT.search(step) or _FETCHED.search(step) or _ABBREVIATED.search(step):
            ref, merge = _REF.search(step), _MERGE.search(step)
            parents = merge.groups() if merge else ()
            yield Checkout(repository, commit[1], ref[1] if ref else "", *parents)
