"""Masks the secrets of the job's environment in the files that `flakybot upload` sends.

CI masks its secrets in the console, but not in report files, and only the job knows their values.
"""

import gzip
import html
import json
import re
import tarfile
import tempfile
import zipfile
import zlib
from base64 import b64encode
from collections.abc import Iterator, Mapping
from io import BufferedReader
from typing import IO, Any, cast
from urllib.parse import quote, quote_plus

from bot.errors import BadInput
from bot.model.redaction import MARK
from bot.model.redaction.variables import secrets_in_environment
from bot.reports.limits import MAX_UNPACKED, MB

ZIP = b"PK\x03\x04"
MAX_DEPTH = 8  # of archives in archives; the server reads fewer

_PIECE = MB
# zipfile raises RuntimeError for a password, and for a method that it lacks.
_DAMAGE = (
    EOFError,
    RuntimeError,
    gzip.BadGzipFile,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)
_ENCODINGS = ("utf-8", "utf-16-le", "utf-16-be")
_XML_QUOTES = (('"', "'"), ("&quot;", "'"), ("&quot;", "&apos;"), ("&#34;", "&#39;"))
_WORD_LIKE = re.compile(r"[A-Za-z_.-]+\d{0,4}|\d+")
# A value such as `test_secret` or `123456` may also be part of a test's name, a path or a time.
_ALONE = rb'(?<![\w./\\-])(?<!::)(?<!name=")%s(?![\w/\\]|[.-]\w|::)'


class Masker:
    """Replaces each secret of an environment with `***`, however a report escapes it."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        secrets = secrets_in_environment(environ)
        forms = {form for secret in secrets for form in _escaped_forms(secret)}
        self._rules = [
            rule for form in sorted(forms, key=lambda f: (-len(f), f)) for rule in _rules_for(form)
        ]
        self._unpacked = 0
        self.damage: list[str] = []  # why parts of archives could not be copied

    def mask_text(self, text: str) -> str:
        return self._mask(text.encode(errors="replace")).decode(errors="replace")

    def copy(self, source: IO[bytes], target: IO[bytes], depth: int = 0) -> None:
        """Copy a file without its secrets. A gzip comes out unpacked, a zip or tar repacked.

        What cannot be unpacked is left out. Raises BadInput past the limit on the unpacked size.
        """
        try:
            stream = BufferedReader(cast(Any, source))
            head = stream.peek(512)
            is_gzip, is_zip = head.startswith(b"\x1f\x8b"), head.startswith(ZIP)
            if not (is_gzip or is_zip or head[257:262] == b"ustar"):
                target.writelines(map(self._mask, self._pieces(stream)))
            elif depth >= MAX_DEPTH:
                self.damage.append(f"archives are nested more than {MAX_DEPTH} deep")
            elif is_gzip:
                with gzip.GzipFile(fileobj=stream) as unzipped:
                    self.copy(cast(IO[bytes], unzipped), target, depth + 1)
            elif is_zip:
                self._copy_zip(stream, target, depth + 1)
            else:
                self._copy_tar(stream, target, depth + 1)
        except _DAMAGE as error:
            self.damage.append(str(error))

    def _copy_zip(self, source: IO[bytes], target: IO[bytes], depth: int) -> None:
        with tempfile.TemporaryFile() as whole, tempfile.TemporaryFile() as repacked:
            whole.writelines(self._pieces(source))  # a zip's index is at its end
            with (
                zipfile.ZipFile(whole) as old,
                zipfile.ZipFile(repacked, "w", zipfile.ZIP_DEFLATED) as new,
            ):
                for member in old.infolist():
                    name = self.mask_text(member.filename)
                    with old.open(member) as content, new.open(name, "w", force_zip64=True) as out:
                        self.copy(content, out, depth)
            repacked.seek(0)
            target.writelines(iter(lambda: repacked.read(_PIECE), b""))

    def _copy_tar(self, source: IO[bytes], target: IO[bytes], depth: int) -> None:
        with (
            tarfile.open(fileobj=source, mode="r|") as old,
            tarfile.open(fileobj=target, mode="w|") as new,
        ):
            for member in old:
                if member.isfile() and (content := old.extractfile(member)):
                    with tempfile.SpooledTemporaryFile(8 * MB) as masked:
                        self.copy(content, masked, depth)
                        entry = tarfile.TarInfo(self.mask_text(member.name))
                        entry.size = masked.tell()
                        masked.seek(0)
                        new.addfile(entry, masked)

    def _pieces(self, stream: IO[bytes]) -> Iterator[bytes]:
        """Yield the stream in pieces that end with a whole line, so that no secret is split."""
        while piece := stream.read(_PIECE):
            piece += stream.readline()
            self._unpacked += len(piece)
            if self._unpacked > MAX_UNPACKED:
                raise BadInput(f"the files unpack to more than {MAX_UNPACKED // MB:,} MB")
            yield piece

    def _mask(self, data: bytes) -> bytes:
        is_wide = b"\0" in data
        for form, pattern, mark in self._rules:
            if (is_wide or b"\0" not in mark) and form in data:
                data = pattern.sub(mark, data)
        return data


def _escaped_forms(secret: str) -> set[str]:
    """Return the secret as it is, and as XML, JSON, Python, a URL and base64 write it."""
    printed = {secret, json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]}
    printed |= {repr(secret)[1:-1], quote(secret, safe=""), quote_plus(secret)}
    in_xml = {
        html.escape(form, quote=False).replace('"', double).replace("'", single)
        for form in printed
        for double, single in _XML_QUOTES
    }
    return printed | in_xml | {b64encode(secret.encode()).decode().rstrip("=")}


def _rules_for(form: str) -> Iterator[tuple[bytes, re.Pattern[bytes], bytes]]:
    for encoding in _ENCODINGS:
        data = form.encode(encoding)
        must_stand_alone = encoding == "utf-8" and _WORD_LIKE.fullmatch(form)
        pattern = _ALONE % re.escape(data) if must_stand_alone else re.escape(data)
        yield data, re.compile(pattern), MARK.encode(encoding)
