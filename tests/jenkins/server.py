"""The stand-in's jobs, queue and HTTP."""

import base64
import json
import secrets
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from tests.jenkins import jenkinsfile
from tests.jenkins.builds import Build, parameters_action
from tests.jenkins.tree import prune

MULTIBRANCH = "org.jenkinsci.plugins.workflow.multibranch.WorkflowMultiBranchProject"
FOLDER = "com.cloudbees.hudson.plugins.folder.Folder"


@dataclass
class Job:
    server: "Jenkins"
    names: tuple[str, ...]
    freestyle: bool = False
    is_multibranch: bool = False
    is_branch: bool = False
    disabled: bool = False
    parameters: list[str] = field(default_factory=list)
    script: str = ""  # a Jenkinsfile, which `Item.run` carries out
    builds: dict[int, Build] = field(default_factory=dict)

    @property
    def url(self):
        return self.server.url + "".join(f"job/{quote(name, safe='')}/" for name in self.names)

    def branch(self, name):
        """`name` is a branch, or `PR-7`."""
        names = (*self.names, name.replace("/", "%2F"))
        return self.server.jobs.setdefault(names, Job(self.server, names, is_branch=True))

    def ran(self, commit="", number=None, **facts):
        if any(stage.failed for stage in facts.get("stages", [])):
            facts.setdefault("result", "FAILURE")
        number = number or max(self.builds, default=0) + 1
        self.builds[number] = Build(self, number, self.server.now(), commit, **facts)
        return self.builds[number]

    def facts(self):
        if self.is_multibranch:
            return {"_class": MULTIBRANCH, "name": self.names[-1]}
        definitions = {"parameterDefinitions": [{"name": name} for name in self.parameters]}
        builds = [build.facts() for build in reversed(self.builds.values())]
        return {"name": self.names[-1], "property": [{}, definitions], "allBuilds": builds}


@dataclass
class Item:
    """A build that waits in the queue."""

    id: int
    job: Job
    parameters: dict
    repeats: Build | None = None
    build: Build | None = None
    cancelled: bool = False

    def start(self, **facts):
        """Leave the queue, as a build with these facts."""
        if old := self.repeats:
            facts = {"cause": f"Rebuilt #{old.number}", "merge": old.merge} | facts
        self.build = self.job.ran(old.commit if old else "", parameters=self.parameters, **facts)
        return self.build

    def run(self, repository, folder, install=False):
        """Carry out the job's Jenkinsfile on real clones of `repository`, made in `folder`."""
        facts = jenkinsfile.run(self.job.script, self.parameters, repository, folder, install)
        return self.start(**facts)

    def facts(self):
        return {
            "id": self.id,
            "cancelled": self.cancelled,
            "executable": self.build and {"number": self.build.number},
            "actions": [parameters_action(self.parameters)],
        }


@dataclass
class Seen:
    method: str
    path: str
    headers: dict


class Jenkins:
    """Listens on loopback from `with` on. `credentials` is `user:token`; empty lets anyone in."""

    def __init__(self, prefix="", credentials="", now=lambda: datetime.now(UTC)):
        self.prefix, self.credentials, self.now = prefix, credentials, now
        self.jobs, self.items, self.labels = {}, {}, {}
        self.seen = []
        self.canned = {}  # the end of a path -> (status, headers, body), instead of the answer
        self.crumbs = {}  # by session; None turns them off
        self.queued = 0

    def __enter__(self):
        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.http.jenkins = self
        self.url = f"http://127.0.0.1:{self.http.server_port}{self.prefix}/"
        threading.Thread(target=self.http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.http.shutdown()
        self.http.server_close()

    @property
    def setting(self):
        """For `Settings(jenkins=…)`."""
        return {self.url: self.credentials}

    @property
    def waiting(self):
        return [item for item in self.items.values() if not (item.build or item.cancelled)]

    def job(self, path, **facts):
        names = tuple(path.split("/"))
        return self.jobs.setdefault(names, Job(self, names, **facts))

    def multibranch(self, path):
        return self.job(path, is_multibranch=True)

    def pipeline(self, path, script):
        """A job made from a Jenkinsfile and built once, so that its parameters are known."""
        return self.job(path, script=script, parameters=jenkinsfile.parameters(script))

    def answer(self, method, path, headers, fields):
        self.seen.append(Seen(method, path, dict(headers)))
        for ending, reply in self.canned.items():
            if path.endswith(ending):
                return reply
        if not path.startswith(self.prefix + "/"):
            return 404, {}, ""
        expected = "Basic " + base64.b64encode(self.credentials.encode()).decode()
        if self.credentials and headers.get("Authorization") != expected:
            return 401 if "Authorization" in headers else 403, {}, "Authentication required"
        parts = [unquote(part) for part in path.removeprefix(self.prefix).split("/") if part]
        names = ()
        while parts[:1] == ["job"]:
            names, parts = (*names, parts[1]), parts[2:]
        if method == "POST":
            crumb = (self.crumbs or {}).get(headers.get("Cookie"), "none was issued")
            if self.crumbs is not None and headers.get("Jenkins-Crumb") != crumb:
                return 403, {}, "No valid crumb was included in the request"
            return self.post(self.jobs.get(names), parts, fields)
        if parts == ["crumbIssuer", "api", "json"] and self.crumbs is not None:
            session = f"JSESSIONID={secrets.token_hex(4)}"
            self.crumbs[session] = secrets.token_hex(8)
            body = {"crumb": self.crumbs[session], "crumbRequestField": "Jenkins-Crumb"}
            return 200, {"Set-Cookie": f"{session}; Path=/"}, json.dumps(body)
        found = self.in_job(names, parts) if names else self.at_top(parts)
        if isinstance(found, dict):
            found = json.dumps(prune(found, fields["tree"]))
        return (404, {}, "") if found is None else (200, {}, found)

    def at_top(self, parts):
        match parts:
            case ["queue", "api", "json"]:
                return {"items": [item.facts() for item in self.waiting]}
            case ["queue", "item", number, "api", "json"] if int(number) in self.items:
                return self.items[int(number)].facts()
            case ["computer", name, "api", "json"] if name in self.labels:
                return {"assignedLabels": [{"name": n} for n in (*self.labels[name], name)]}
        return None

    def in_job(self, names, parts):
        job = self.jobs.get(names)
        if parts == ["api", "json"]:
            is_folder = any(other[: len(names)] == names for other in self.jobs)
            return job.facts() if job else {"_class": FOLDER} if is_folder else None
        build = job and parts and parts[0].isdecimal() and job.builds.get(int(parts[0]))
        match parts[1:] if build else None:
            case ["api", "json"]:
                return build.facts()
            case ["consoleText"]:
                return build.console()
            case ["testReport", "api", "json"]:
                return build.test_report()
            case ["execution", "node", node, "log", "logText", "progressiveText"]:
                return build.step_log(node)
            case ["artifact", *path]:
                return build.artifacts.get("/".join(path))
        return None

    def post(self, job, parts, fields):
        if job and job.disabled:
            return 409, {}, "not buildable"
        match parts if job else None:
            case ["build"] if not job.parameters:
                return 201, self.enqueue(job, {}), ""
            case ["buildWithParameters"] if job.parameters:
                values = {name: fields.get(name, "") for name in job.parameters}
                for item in self.waiting:
                    if item.job is job and item.parameters == values:
                        return 303, {"Location": f"{self.url}queue/item/{item.id}/"}, ""
                return 201, self.enqueue(job, values), ""
            case ["build" | "buildWithParameters"]:
                return 400, {}, ""
            case [number, "replay", "rebuild"] if int(number) in job.builds and not job.freestyle:
                old = job.builds[int(number)]
                self.enqueue(job, old.parameters, old)
                return 302, {"Location": job.url}, ""
        return 404, {}, ""

    def enqueue(self, job, parameters, repeats=None):
        self.queued += 1
        self.items[self.queued] = Item(self.queued, job, parameters, repeats)
        return {"Location": f"{self.url}queue/item/{self.queued}/"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        fields = dict(parse_qsl(address.query) + parse_qsl(form))
        status, headers, body = self.server.jenkins.answer(
            self.command, address.path, self.headers, fields
        )
        data = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *_):
        pass
