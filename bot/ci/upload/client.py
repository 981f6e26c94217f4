"""Find, compress and send report files to the server, for `flakybot upload`.

This runs at the end of every CI job, so its imports are light.
"""

import glob
import gzip
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, cast

import requests

from bot.ci.upload.fields import MAX_BYTES, MAX_FILES, ROUTE
from bot.ci.upload.masking import ZIP, Masker
from bot.errors import BadInput, RetryLater

PAUSES = (1, 2, 4, 8)  # seconds before each retry; the last one repeats
MAX_PAUSE = 30
TIMEOUT = (10, 120)  # to connect, and for the answer

_IN_FOLDERS = (".xml", ".log", ".txt", ".json", ".jsonl", ".trx", ".gz", ".zip")

Part = tuple[str, bytes]


def expand(patterns: Iterable[str]) -> tuple[list[Path], list[str]]:
    """Expand names, folders and globs into files. Also return the patterns that match none."""
    files: dict[Path, Path] = {}
    unmatched = []
    for pattern in patterns:
        # Path.glob takes no absolute pattern.
        matches = glob.iglob(pattern, recursive=True, include_hidden=True)  # noqa: PTH207
        paths = [Path(pattern)] if Path(pattern).exists() else sorted(map(Path, matches))
        found = [file for path in paths for file in _files_in(path)]
        files |= {file.resolve(): file for file in found}
        unmatched += [] if found else [pattern]
    if len(files) > MAX_FILES:
        raise BadInput(f"{len(files):,} files match; an upload takes {MAX_FILES:,}, so zip them")
    return list(files.values()), unmatched


def pack(files: Iterable[Path], masker: Masker) -> tuple[list[Part], list[str]]:
    """Return each file, masked and compressed, and why any was left out."""
    parts: list[Part] = []
    problems = []
    room = MAX_BYTES - 2**20  # the fields count too
    for file in files:
        try:
            data = _compress(file, masker)
        except OSError as error:
            problems.append(f"{file} cannot be read: {error.strerror or error}")
            continue
        except BadInput as error:
            problems.append(f"{file} is left out: {error}")
            continue
        if masker.damage:
            problems.append(f"{file} is not sent whole, as it cannot be masked: {masker.damage[0]}")
            masker.damage.clear()
        if len(data) > room:
            problems.append(f"{file} is left out: an upload takes {MAX_BYTES >> 20} MB compressed")
            continue
        room -= len(data)
        parts.append((file.as_posix().encode(errors="replace").decode(), data))
    return parts, problems


def oidc_token(environ: Mapping[str, str], audience: str) -> str:
    """Fetch an Actions job's OIDC token, with this server as its audience."""
    response = _request(
        "GET",
        environ["ACTIONS_ID_TOKEN_REQUEST_URL"],
        environ.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN", ""),
        params={"audience": audience},
    )
    if not (token := _body(response).get("value")):
        raise RetryLater(f"Actions gave no OIDC token ({response.status_code})")
    return str(token)


def send(
    url: str, token: str, fields: Sequence[tuple[str, str]], parts: Sequence[Part]
) -> dict[str, Any]:
    """Post an upload and return the server's answer.

    Raise BadInput if the server refuses it, and RetryLater if the server is down.
    """
    files = [("file", part) for part in parts]
    response = _request("POST", url + ROUTE, token, data=fields, files=files)
    answer = _body(response)
    if response.is_redirect:
        moved = response.headers["Location"].removesuffix(ROUTE)
        raise BadInput(f"{url} redirects to {moved}; give --url the server's own address")
    if response.status_code == 413 and "error" not in answer:
        raise BadInput(f"a proxy in front of {url} refuses a body this large")
    if response.status_code >= 400 and "error" in answer:
        raise BadInput(f"the server refused the upload: {answer['error']}")
    if not response.ok or "status" not in answer:
        # A tunnel or a load balancer answers like this while nothing runs behind it.
        raise RetryLater(f"{url} answered {response.status_code}, but not as flakybot does")
    return answer


def retrying(
    attempt: Callable[[], dict[str, Any]], retries: int, sleep: Callable[[float], None]
) -> dict[str, Any]:
    """Call `attempt`, and retry with growing pauses after a transient error.

    Sending twice is safe: the server keeps a run once.
    """
    for tried in range(retries):
        try:
            return attempt()
        except RetryLater as fault:
            sleep(min(max(fault.seconds, PAUSES[min(tried, len(PAUSES) - 1)]), MAX_PAUSE))
    return attempt()


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(p for p in path.rglob("*") if p.suffix.lower() in _IN_FOLDERS and p.is_file())


def _compress(file: Path, masker: Masker) -> bytes:
    packed = io.BytesIO()
    with file.open("rb") as source:
        if source.peek(4).startswith(ZIP):
            masker.copy(source, packed)
        else:
            with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=6, mtime=0) as target:
                masker.copy(source, cast(IO[bytes], target))
    return packed.getvalue()


def _request(method: str, url: str, token: str, **content: Any) -> requests.Response:
    def bearer(request: requests.PreparedRequest) -> requests.PreparedRequest:
        # As a plain header, it would lose to a login in ~/.netrc.
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    place = url.partition("?")[0].removesuffix(ROUTE)
    try:
        response = requests.request(
            method, url, auth=bearer, timeout=TIMEOUT, allow_redirects=False, **content
        )
    except requests.exceptions.SSLError:
        raise RetryLater(f"{place} has no certificate that this machine trusts") from None
    except requests.Timeout:
        raise RetryLater(f"{place} did not answer in time") from None
    except requests.RequestException:
        raise RetryLater(f"{place} cannot be reached") from None
    if response.status_code in (408, 429) or response.status_code >= 500:
        cause = _body(response).get("error", response.reason)
        wait = response.headers.get("Retry-After", "")
        raise RetryLater(
            f"{place} answered {response.status_code}: {cause}",
            int(wait) if wait.isdecimal() else 0,
        )
    return response


def _body(response: requests.Response) -> dict[str, Any]:
    try:
        body = response.json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}
