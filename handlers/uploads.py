"""POST /api/v1/runs: check the credential, take the form, store the run, and only then answer."""

import asyncio
import logging
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field

from aiohttp import BodyPartReader, web
from aiohttp.http_exceptions import HttpProcessingError
from sqlalchemy.exc import SQLAlchemyError

from bot.ci.upload.fields import MAX_BYTES, MAX_FILES, ROUTE, read_claim
from bot.errors import BadInput, RetryLater
from bot.github.oidc import Issuer, issuer_of
from bot.jobs.context import Bot
from bot.jobs.intake.upload_senders import NotAllowed, Unknown, identify
from bot.jobs.intake.uploads import NoReports, Receipt, accept
from bot.logs import cause

MAX_FIELDS = 200
MAX_FIELD_BYTES = 8192
MAX_BODY = MAX_BYTES + MAX_FILES * 1024  # each part has headers too
MAX_HELD = 4 * MAX_BYTES  # of all uploads under way: raw files are kept in memory, never on disk
READ_SECONDS = 300
READERS = 6
READERS_PER_SENDER = 2  # so that one sender's slow files leave readers for the others
FILES_TOO_LARGE = f"the files are over {MAX_BYTES >> 20} MB; compress them with gzip"

log = logging.getLogger(__name__)


class UploadTooLarge(BadInput):
    pass


class TooSlow(BadInput):
    pass


STATUSES = {Unknown: 401, NotAllowed: 403, TooSlow: 408, UploadTooLarge: 413, NoReports: 422}


@dataclass
class Form:
    fields: list[tuple[str, str]] = field(default_factory=list)
    files: list[tuple[str, bytes]] = field(default_factory=list)
    size: int = 0


class Uploads:
    def __init__(self, bot: Bot) -> None:
        self.bot = bot
        self.issuer = Issuer(issuer_of(bot.settings.web_url))
        # Threads of their own, so that a flood of uploads cannot hold up a webhook.
        self.checking = ThreadPoolExecutor(8, "upload-credentials")
        self.reading = ThreadPoolExecutor(READERS, "upload-files")
        self.turns: dict[tuple[str, bool], asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(READERS_PER_SENDER)
        )
        self.held = 0

    async def receive(self, request: web.Request) -> web.Response:
        form = Form()
        try:
            receipt = await self.take(request, form)
        except BadInput as error:
            return refusal(STATUSES.get(type(error), 400), str(error))
        except RetryLater as error:
            return refusal(503, str(error), error.seconds)
        except SQLAlchemyError as error:
            log.error("An upload could not be stored: %s", cause(error))
            return refusal(503, "the run could not be stored")
        finally:
            self.held -= form.size
        log.info("An upload to %s: %s", receipt.repository, receipt.status)
        answer = asdict(receipt)
        answer |= answer.pop("gate") or {}
        return web.json_response(answer, status=202 if receipt.status == "stored" else 200)

    async def take(self, request: web.Request, form: Form) -> Receipt:
        run = asyncio.get_running_loop().run_in_executor
        scheme, _, credential = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() not in ("bearer", "token") or not credential.strip():
            raise Unknown("send the token as `Authorization: Bearer TOKEN`")
        if (request.content_length or 0) > MAX_BODY:
            raise UploadTooLarge(FILES_TOO_LARGE)
        sender = await run(self.checking, identify, self.bot, self.issuer, credential.strip())
        await self.read_form(request, form)
        claim = read_claim(dict(form.fields), [text for name, text in form.fields if name == "env"])
        if not form.files:
            raise BadInput("no file was sent; with curl, add -F file=@report.xml")
        async with self.turns[sender.name, sender.trusted]:
            return await run(self.reading, accept, self.bot, sender, claim, form.files)

    async def read_form(self, request: web.Request, form: Form) -> None:
        if request.content_type != "multipart/form-data":
            raise BadInput("the body must be multipart/form-data, as `curl -F` sends it")
        try:
            async with asyncio.timeout(READ_SECONDS):
                async for part in await request.multipart():
                    if not isinstance(part, BodyPartReader):
                        raise BadInput("the form must not be nested")
                    await self.read_part(part, form)
        except TimeoutError:
            raise TooSlow(f"the body took over {READ_SECONDS} s to arrive") from None
        except (
            AssertionError,  # aiohttp's word for a part that never ends
            ConnectionError,
            HttpProcessingError,
            RuntimeError,
            ValueError,
            web.RequestPayloadError,
        ):
            raise BadInput("the form is cut short or malformed") from None

    async def read_part(self, part: BodyPartReader, form: Form) -> None:
        is_file = part.filename is not None or part.name == "file"
        if len(form.files) + is_file > MAX_FILES or len(form.fields) >= MAX_FIELDS:
            raise UploadTooLarge(
                f"an upload takes {MAX_FILES:,} files and {MAX_FIELDS} fields; zip them"
            )
        chunks = []
        start = form.size
        while not part.at_eof():
            chunks.append(await part.read_chunk(2**16))
            form.size += len(chunks[-1])
            self.held += len(chunks[-1])
            if form.size > MAX_BYTES and is_file:
                raise UploadTooLarge(FILES_TOO_LARGE)
            if not is_file and form.size - start > MAX_FIELD_BYTES:
                raise UploadTooLarge(
                    "a field is too long; send a report as a file: -F file=@report.xml"
                )
            if self.held > MAX_HELD:
                raise RetryLater("too many uploads are under way", 10)
        if is_file:
            name = (part.filename or "file")[-200:].encode(errors="replace").decode()
            form.files.append((name, b"".join(chunks)))
        else:
            text = b"".join(chunks).decode("utf-8-sig", "surrogateescape")
            form.fields.append(((part.name or "").replace("-", "_"), text))

    async def close(self, _: web.Application) -> None:
        self.checking.shutdown(wait=False)
        self.reading.shutdown(wait=False)


def refusal(status: int, reason: str, wait: float = 0) -> web.Response:
    log.warning("Refused an upload with %d: %s", status, reason)
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": str(int(wait) or 1)}}
    return web.json_response({"error": reason}, status=status, headers=headers.get(status))


def add_routes(app: web.Application, bot: Bot) -> None:
    uploads = Uploads(bot)
    app.router.add_post(ROUTE, uploads.receive)
    app.on_cleanup.append(uploads.close)
