"""The whole site: one App, its installations and tokens, and the repositories."""

import functools
import itertools
import json
import secrets
import shutil
import tempfile
import threading
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.standin import oidc, shapes
from tests.standin.faults import Faults
from tests.standin.repo import Repo
from tests.standin.rules import ACTIONS
from tests.standin.server import Server
from tests.standin.webhooks import Webhooks

MANIFEST = Path(__file__).parents[2] / "deploy/app-manifest.json"


@functools.cache
def app_key():
    return rsa.generate_private_key(65537, 2048)


@dataclass
class Installation:
    id: int
    account: str
    repos: list = field(default_factory=list)
    suspended_at: datetime | None = None


@dataclass
class Token:
    login: str
    expires: float = float("inf")
    installation: Installation | None = None
    permissions: dict | None = None
    repository_ids: list | None = None
    home: Repo | None = None

    @property
    def is_workflow(self):
        return self.home is not None


class GitHub(Webhooks):
    app_id = 12345
    client_id = "Iv23standin"
    client_secret = "client-secret"
    webhook_secret = "webhook-secret"
    tree_limit = 100_000
    log_archive_limit = None  # bytes: GitHub cuts the download off after about 30 s

    def __init__(self, clock=None, *, enterprise=False, permissions=None, events=None, port=0):
        self.lock = threading.RLock()
        super().__init__()
        self.clock = clock or (lambda: datetime.now(UTC))
        self.started_at = self.clock()
        # Past 32 bits, as GitHub's are.
        self.next_id = itertools.count(5_000_000_001).__next__
        self.key, self.slug = app_key(), "flakybot"
        self.register(json.loads(MANIFEST.read_bytes()))
        self.permissions = self.permissions if permissions is None else permissions
        self.events = self.events if events is None else events
        self.repos, self.organizations, self.account_ids = [], set(), {}
        self.installations, self.tokens, self.codes, self.downloads = {}, {}, {}, {}
        self.signed_in, self.quota = "maintainer", None
        self.dispatch_returns_run, self.rerun_keeps_artifacts = not enterprise, False
        self.enterprise, self.prefix = enterprise, "/api/v3" if enterprise else ""
        self.requests, self.violations, self.faults = [], [], Faults(self)
        self.folder = Path(tempfile.mkdtemp(prefix="standin-"))
        self.server = Server(self, port)
        self.url, self.storage_url = self.server.start()
        self.api_url, self.oidc_issuer = self.url + self.prefix, self.url + oidc.PATH

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.close()
        assert failure or not self.violations, "\n".join(self.violations)

    def close(self):
        self.faults.clear()
        self.stop_delivering()
        self.server.stop()
        shutil.rmtree(self.folder)

    def register(self, manifest):
        self.permissions = {"metadata": "read"} | manifest.get("default_permissions", {})
        self.events = list(manifest.get("default_events", ()))

    @property
    def bot(self):
        return f"{self.slug}[bot]"

    @property
    def pem(self):
        form = serialization.PrivateFormat.TraditionalOpenSSL
        plain = serialization.NoEncryption()
        return self.key.private_bytes(serialization.Encoding.PEM, form, plain).decode()

    @property
    def settings(self):
        return {
            "app_id": self.app_id,
            "private_key": self.pem,
            "webhook_secret": self.webhook_secret,
            "client_id": self.client_id,
            "client_secret": self.client_secret,
            "github_api_url": self.api_url,
            "write_interval": 0,
        }

    @property
    def environment(self):
        return {f"FLAKYBOT_{name.upper()}": str(value) for name, value in self.settings.items()}

    @property
    def writes(self):
        return [request for request in self.requests if request.is_write]

    @property
    def rate(self):
        return self.rate_of(None)

    def rate_of(self, token):
        """`quota` counts a workflow's calls too. Without it, they are counted by the hour."""
        limit, left = (1000 if token and token.is_workflow else 5000), self.quota
        if left is None:
            left = limit - (token.home.calls_this_hour() if token and token.is_workflow else 0)
        reset = int(time.time()) + 3600
        return {"limit": limit, "used": max(0, limit - left), "remaining": left, "reset": reset}

    def account_id(self, login):
        return self.account_ids.setdefault(login, len(self.account_ids) + 1)

    def create_repo(self, name="acme/shop", files=None, *, installed=True, **options):
        """`options` are `private` and `default_branch`. With `files={}` it has no commit."""
        with self.lock:
            repo = Repo(self, name, **options)
            self.organizations.add(repo.owner)
            if files != {}:
                repo.commit(files or {"README.md": f"# {repo.name}\n"}, "Start")
            if installed:
                self.install(repo)
            return repo

    def install(self, *repos):
        """Installs the App on these repositories of one owner."""
        owner, briefs = repos[0].owner, [shapes.brief_repo(repo) for repo in repos]
        with self.lock:
            is_new = owner not in self.installations
            it = self.installations.setdefault(owner, Installation(self.next_id(), owner))
            it.repos += [repo for repo in repos if repo not in it.repos]
            if is_new:
                self.installation_changed(it, "created", repositories=briefs)
            else:
                self.selection_changed(it, "added", briefs)
            return it

    def uninstall(self, *repos):
        """Removing its last repository removes the installation."""
        with self.lock:
            it = repos[0].installation
            if set(it.repos) - set(repos):
                self.deselect(it, repos)
            else:
                del self.installations[it.account]
                briefs = [shapes.brief_repo(repo) for repo in repos]
                self.installation_changed(it, "deleted", repositories=briefs)
                self.tokens = {k: t for k, t in self.tokens.items() if t.installation is not it}

    def deselect(self, it, repos):
        it.repos = [repo for repo in it.repos if repo not in repos]
        self.selection_changed(it, "removed", [shapes.brief_repo(repo) for repo in repos])

    def suspend(self, repo):
        repo.installation.suspended_at = self.clock()
        self.installation_changed(repo.installation, "suspend")

    def unsuspend(self, repo):
        repo.installation.suspended_at = None
        self.installation_changed(repo.installation, "unsuspend")

    def rename_account(self, old, new):
        with self.lock:
            self.account_ids[new] = self.account_id(old)
            self.organizations.add(new)
            for repo in self.repos:
                if repo.owner == old:
                    repo.old_names.append(repo.full_name)
                    repo.owner = new
            self.installations[new] = it = self.installations.pop(old)
            it.account = new
            more = {"account": shapes.user(self, new), "changes": {"login": {"from": old}}}
            self.installation_changed(it, "renamed", "installation_target", **more)

    def installation_changed(self, it, action, event="installation", **more):
        more |= {"action": action, "installation": shapes.installation(self, it)}
        self.announce(event, "maintainer", more)

    def selection_changed(self, it, action, briefs):
        more = {"repositories_added": [], "repositories_removed": [], "requester": None}
        more |= {f"repositories_{action}": briefs, "repository_selection": "selected"}
        self.installation_changed(it, action, "installation_repositories", **more)

    def issue_token(self, prefix, login, **details):
        with self.lock:
            text = f"{prefix}_{secrets.token_hex(18)}"
            self.tokens[text] = Token(login, **details)
            return text

    def personal_token(self, login="maintainer"):
        return self.issue_token("ghp", login)

    def workflow_token(self, repo, permissions):
        """A job's GITHUB_TOKEN. `permissions` are spelt as in a workflow file."""
        held = {name.replace("-", "_"): level for name, level in permissions.items()}
        details = {"installation": Installation(0, repo.owner, [repo]), "home": repo}
        return self.issue_token("ghs", ACTIONS, permissions=held | {"metadata": "read"}, **details)

    def expire_tokens(self):
        """Ends every installation token early, without its holder knowing."""
        with self.lock:
            for token in self.tokens.values():
                if token.installation:
                    token.expires = time.time() - 1
