import asyncio
import json
import threading
from dataclasses import dataclass, field

import lxml.html
import pytest
import requests
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from bot.errors import BadInput
from bot.github import manifest
from bot.github.app import GitHubApp
from bot.settings import Settings, load_settings
from handlers import setup

TOKEN = "one-time-token"
PUBLIC = "https://flakybot.example.com"


@dataclass
class Site:
    settings: Settings
    url: str = ""
    registered: list = field(default_factory=list)

    def form(self, **fields):
        fields = {"token": TOKEN, "name": "shop-bot", "public_url": PUBLIC} | fields
        return requests.post(f"{self.url}/setup", data=fields)

    def way_back(self, **fields):
        """Goes to GitHub as a browser would, and gives the address that GitHub returns to."""
        (form,) = lxml.html.fromstring(self.form(**fields).text).forms
        answer = requests.post(form.action, data=dict(form.fields), allow_redirects=False)
        return answer.headers["location"]


def visit(url):
    return requests.get(url, allow_redirects=False)


@pytest.fixture
def site(github, tmp_path):
    site = Site(Settings(github_api_url=github.api_url, data_dir=tmp_path / "data"))
    app = web.Application()
    setup.add_routes(app, site.settings, TOKEN, lambda: site.registered.append(True))
    loop, server = asyncio.new_event_loop(), Server(app)
    loop.run_until_complete(server.start_server())
    site.url = f"http://127.0.0.1:{server.port}"
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield site
    asyncio.run_coroutine_threadsafe(server.close(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.mark.parametrize(("organization", "owner"), [("", ""), ("@acme", "/organizations/acme")])
def test_registering(github, site, monkeypatch, organization, owner):
    back = site.way_back(organization=organization)

    answer = visit(back)

    assert github.requests[0].path == f"{owner}/settings/apps/new"
    assert answer.headers["location"] == f"{github.url}/apps/shop-bot/installations/new"
    assert github.hook_url == f"{PUBLIC}/webhook"
    assert site.settings.credentials_file.stat().st_mode & 0o777 == 0o600
    monkeypatch.setenv("FLAKYBOT_DATA_DIR", str(site.settings.data_dir))
    monkeypatch.setenv("FLAKYBOT_GITHUB_API_URL", github.api_url)
    stored = load_settings()
    assert (stored.public_url, stored.client_id) == (PUBLIC, github.client_id)
    assert stored.webhook_secret.get_secret_value() == github.webhook_secret
    assert GitHubApp(stored).identity().login == "shop-bot[bot]"
    assert visit(back).headers["location"] == answer.headers["location"]
    assert site.registered == [True]


def test_it_shuts_once_registered(site):
    first, second = site.way_back(), site.way_back(name="other")
    visit(first)

    answers = [visit(second), visit(f"{site.url}/setup?token={TOKEN}"), site.form()]

    assert [answer.status_code for answer in answers] == [404, 404, 404]
    assert ["second App" in answer.text for answer in answers] == [True, False, False]
    assert site.registered == [True]


@pytest.mark.parametrize("token", ["", "wrong", "é"])
def test_it_needs_the_token(site, token):
    code = site.way_back().partition("&state")[0]

    answers = [
        visit(f"{site.url}/setup?token={token}"),
        site.form(token=token),
        visit(f"{code}&state={token}"),
    ]

    assert [answer.status_code for answer in answers] == [403, 403, 403]
    assert not any(TOKEN in answer.text for answer in answers)
    assert not site.settings.credentials_file.exists()


def test_the_manifest_asks_for_no_more_than_the_bot_needs(site):
    (form,) = lxml.html.fromstring(site.form(name='"><script>').text).forms
    asked = json.loads(form.fields["manifest"])

    writes = {name for name, level in asked["default_permissions"].items() if level == "write"}
    assert writes == {"actions", "checks", "contents", "issues", "pull_requests", "statuses"}
    assert asked["default_permissions"].keys() - writes == {"members", "metadata"}
    assert (asked["name"], asked["public"]) == ('"><script>', False)
    assert asked["callback_urls"] == [f"{PUBLIC}/auth/callback"]


@pytest.mark.parametrize(
    ("typed", "referer"),
    [
        (f"{PUBLIC}/bot", f"{PUBLIC}/bot/setup?token=x"),
        (PUBLIC, f"{PUBLIC}/bot/setup"),
        (f"{PUBLIC}/bot", None),
    ],
)
def test_behind_a_proxy_every_address_keeps_its_path(site, typed, referer):
    fields = {"token": TOKEN, "name": "shop-bot", "public_url": typed}
    page = requests.post(
        f"{site.url}/setup", data=fields, headers={"Origin": PUBLIC, "Referer": referer}
    )

    asked = json.loads(lxml.html.fromstring(page.text).forms[0].fields["manifest"])
    assert asked["redirect_url"] == f"{PUBLIC}/bot/setup/callback"
    assert asked["hook_attributes"]["url"] == f"{PUBLIC}/bot/webhook"
    assert asked["setup_url"] == f"{PUBLIC}/bot/"


def test_the_organization_may_be_pasted_as_any_of_its_addresses(site):
    pages = ("acme/shop", "orgs/acme/people", "organizations/acme/settings", "acme?tab=x")
    for typed in ("acme/shop", "github.com/acme/shop", *(f"https://github.com/{p}" for p in pages)):
        (form,) = lxml.html.fromstring(site.form(organization=typed).text).forms
        assert "/organizations/acme/settings/apps/new" in form.action


@pytest.mark.parametrize("text", ["", '{"app_id": 1', "[]", "null"])
def test_damaged_credentials_are_named(tmp_path, monkeypatch, text):
    (tmp_path / "credentials.json").write_text(text)
    monkeypatch.setenv("FLAKYBOT_DATA_DIR", str(tmp_path))

    with pytest.raises(BadInput, match=r"credentials\.json is damaged"):
        load_settings()


def test_on_localhost_it_explains_what_to_do(site):
    site.settings.github_web_url = "https://github.com"

    first, refused = visit(f"{site.url}/setup?token={TOKEN}"), site.form(public_url=site.url)

    assert "No public address?" in first.text
    assert lxml.html.fromstring(first.text).forms[0].fields["public_url"] == ""
    assert refused.status_code == 400
    assert f"GitHub cannot deliver webhooks to {site.url}" in refused.text


def test_registering_with_the_webhook_off(site):
    (form,) = lxml.html.fromstring(site.form(public_url="").text).forms

    answer = visit(site.way_back(public_url=""))

    assert json.loads(form.fields["manifest"])["hook_attributes"]["active"] is False
    assert "FLAKYBOT_PUBLIC_URL" in answer.text
    assert "public_url" not in json.loads(site.settings.credentials_file.read_text())


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"name": "x" * 35}, "1 to 34"),
        ({"organization": "a b"}, "organization"),
        ({"public_url": "flakybot.example.com"}, "in full"),
        ({"public_url": "https://[bad"}, "cannot deliver"),
    ],
)
def test_a_mistake_keeps_what_was_typed(site, fields, cause):
    page = lxml.html.fromstring(site.form(**fields).text)

    assert cause in page.xpath("string(//*[@role='alert'])")
    assert fields.items() <= dict(page.forms[0].fields).items()


def test_a_folder_that_cannot_be_written_is_found_before_the_app_is_made(site):
    site.settings.data_dir.write_text("a file is in the way")

    assert "FLAKYBOT_DATA_DIR" in site.form().text


def test_reloading_gets_past_faults_without_losing_the_key(github, site):
    back = site.way_back()
    github.faults.fail("POST", "conversions")
    site.settings.credentials_file.mkdir()
    assert [visit(back).status_code, visit(back).status_code] == [503, 503]

    site.settings.credentials_file.rmdir()

    assert visit(back).status_code == 303
    assert list(site.settings.data_dir.iterdir()) == [site.settings.credentials_file]


def test_an_expired_code(github, site):
    back = site.way_back()
    github.codes.clear()

    assert "works once" in visit(back).text
    assert not site.registered


@pytest.mark.parametrize(
    ("url", "from_github", "from_enterprise"),
    [
        ("https://bot.example.com", True, True),
        ("http://10.0.0.7:8080", False, True),
        ("http://buildbox", False, True),
        ("http://bot.local", False, True),
        ("http://LOCALHOST:8080", False, False),
        ("http://[::1]:8080", False, False),
        ("", False, False),
    ],
)
def test_which_addresses_github_can_reach(url, from_github, from_enterprise):
    assert manifest.reachable(url, "https://github.com") == from_github
    assert manifest.reachable(url, "https://git.example.com") == from_enterprise
