"""The HTTP side: the site on one port, and the storage that downloads come from on another."""

import asyncio
import json
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web

from tests.standin import access, api, contract  # noqa: F401 (importing `api` adds the routes)
from tests.standin.routing import Call, Reply, Request, find_route
from tests.standin.rules import Refused

VERSIONS = (None, "2022-11-28")


class Server:
    def __init__(self, github, port):
        self.github, self.port = github, port
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        # A request that a test holds at a gate must not hold up the others.
        self.workers = ThreadPoolExecutor(64)
        self.runners = []

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def start(self):
        self.thread.start()
        return self.run(self.listen(self.site, self.port)), self.run(self.listen(self.storage, 0))

    def stop(self):
        for runner in self.runners:
            self.run(runner.cleanup())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.workers.shutdown()
        self.loop.close()

    async def listen(self, respond, port):
        async def handle(raw):
            path, _, query = raw.raw_path.partition("?")
            headers = raw.headers.copy()
            headers["X-Query"] = query
            try:
                data = await raw.read()
            except ConnectionError:  # its sender was killed
                return web.Response(status=400)
            request = Request(raw.method, path, dict(raw.query), None, headers, data)
            reply = await self.loop.run_in_executor(self.workers, self.answer, respond, request)
            if reply.cut_at is not None and reply.cut_at < len(reply.body):
                stream = web.StreamResponse()
                await stream.prepare(raw)
                await stream.write(reply.body[: reply.cut_at])
                raw.transport.close()
                return stream
            if isinstance(reply.body, bytes) or reply.body is None:
                return web.Response(body=reply.body, status=reply.status, headers=reply.headers)
            return web.json_response(reply.body, status=reply.status, headers=reply.headers)

        app = web.Application(client_max_size=64 << 20)
        app.router.add_route("*", "/{path:.*}", handle)
        self.runners.append(runner := web.AppRunner(app, access_log=None, shutdown_timeout=1))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port).start()
        return f"http://127.0.0.1:{runner.addresses[0][1]}"

    def answer(self, respond, request):
        try:
            reply = respond(request)
        except Refused as refusal:
            if refusal.blame:
                self.blame(request, [f"{refusal.body} {refusal.headers or ''}"])
            reply = Reply(refusal.body, refusal.status, refusal.headers)
        except Exception:
            self.blame(request, [f"the stand-in failed:\n{traceback.format_exc()}"])
            reply = Reply({"message": "Server Error"}, 500)
        request.status = reply.status
        return reply

    def blame(self, request, problems):
        self.github.violations.extend(f"{request}: {problem}" for problem in problems)

    def storage(self, request):
        with self.github.lock:
            faults = self.github.faults.due(request)
        for moment in ("before", "after"):
            faults.get(moment, lambda: None)()
        if "Authorization" in request.headers:
            raise Refused(401, "Storage takes no Authorization header", blame=True)
        address = f"{request.path}?{request.headers['X-Query']}"
        data, expires, cut_at = self.github.downloads.get(address, (None, 0, None))
        if expires < time.time():
            raise Refused(403, "The signature is wrong or has expired")
        return Reply(data, cut_at=cut_at)

    def site(self, request):
        github = self.github
        path = request.path
        request.path = request.path.removeprefix(github.prefix)
        if request.data and "json" in request.headers.get("Content-Type", ""):
            try:
                request.json = json.loads(request.data)
            except ValueError:
                raise Refused(400, "Problems parsing JSON", blame=True) from None
        with github.lock:
            github.requests.append(request)
            faults = github.faults.due(request)
        faults.get("before", lambda: None)()
        try:
            with github.lock:
                route, args = self.find(request, path)
                return self.dispatch(route, Call(github, request, args, faults.get("listing")))
        finally:
            faults.get("after", lambda: None)()

    def find(self, request, path):
        """The API and the pages share a host here, so the API has the first pick."""
        if request.headers.get("X-GitHub-Api-Version") not in VERSIONS:
            raise Refused(400, "That API version is not served", blame=True)
        is_api = path.startswith(self.github.prefix)
        match = is_api and find_route(request.method, access.by_name(self.github, request.path))
        if match := match or find_route(request.method, path, web=True):
            return match
        is_browser = request.headers.get("User-Agent", "").startswith("Mozilla")
        raise Refused(404, "The stand-in has no such route", blame=not is_browser)

    def dispatch(self, route, call):
        request, described = call.request, (route.method, route.template)
        github, is_rest = self.github, route.needs != "web"
        access.admit(call, route)
        github.faults.check_write_limits(request)
        spent = self.spend_quota(call.token) if call.token and not github.enterprise else {}
        if is_rest:
            self.blame(request, contract.request_problems(*described, request.query, request.json))
        reply = route.handler(call)
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        reply.headers |= spent
        if is_rest and not isinstance(reply.body, bytes):
            self.blame(request, contract.reply_problems(*described, reply.status, reply.body))
        return reply

    def spend_quota(self, token):
        github = self.github
        if github.rate_of(token)["remaining"] == 0:
            github.faults.limiter(403, 3600, primary=True)()
        if github.quota is not None:
            github.quota -= 1
        if token.is_workflow:
            token.home.workflow_calls.append(github.clock())
        return {f"x-ratelimit-{name}": str(value) for name, value in github.rate_of(token).items()}
