import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from sqlalchemy import event
from sqlmodel import select

from bot.store.tables.sign_ins import SignIn
from handlers.pages.visits import THREADS
from tests.pages.visiting import get, html_of, path_of, signed_in, words_of
from tests.scenarios.story import Story
from tests.scenarios.world import World

REPOSITORY = "/repos/acme/shop$"


def addresses(test_path):
    name = test_path.partition("/tests/")[0]
    below = [name, test_path, f"{test_path}/failures", f"{test_path}/timeline"]
    both = [start + path for start in ("/r", "/api/v1/repos") for path in below]
    return [*both, f"/r{name}/badge.svg", f"/api/v1/repos{name}/tests", f"/r{name}?sort=nonsense"]


def statuses(world, test_path, **who):
    return {get(world, path, **who).status_code for path in addresses(test_path)[:-1]}


def assert_hidden(world, test_path, status=404, **who):
    """Every answer is the one for a repository that never was, but for the address in it."""
    name, _, number = test_path.partition("/tests/")
    other, no_test = name[:-4] + "zzzz", "9" * len(number)
    missing_addresses = addresses(f"{other}/tests/{no_test}")
    for path, missing_path in zip(addresses(test_path), missing_addresses, strict=True):
        hidden, missing = (get(world, one, **who) for one in (path, missing_path))
        assert hidden.status_code == missing.status_code == status, path
        same = missing.text.replace("zzzz", name[-4:]).replace(f"%2F{no_test}", f"%2F{number}")
        assert hidden.text == same
        assert {**hidden.headers, "Date": ""} == {**missing.headers, "Date": ""}
    for path in ("/", "/api/v1/repos"):
        assert name[1:] not in get(world, path, **who).text


@pytest.fixture
def private(world):
    repo = Story(world, private=True)
    repo.flaky()
    return repo


def test_a_private_repository_exists_only_for_those_with_access(world, private):
    path, token = path_of(private), world.github.personal_token
    private.collaborators["reader"] = "read"

    assert_hidden(world, path)
    assert_hidden(world, path, browser=signed_in(world, "stranger"))
    assert_hidden(world, path, token=token("stranger"))
    assert_hidden(world, path, 401, token="ghp_made_up")
    assert statuses(world, path, token=token("reader")) == {200}
    assert statuses(world, path, browser=(reader := signed_in(world, "reader"))) == {200}
    assert "acme/shop private" in words_of(html_of(world, "/", reader))
    assert get(world, "/r/acme/shop/badge.svg", reader).headers["Cache-Control"] == "no-store"


def test_an_outage_gives_nothing_away(world, private):
    world.github.faults.fail("GET", "/repos", times=1000)

    assert_hidden(world, path_of(private))
    assert_hidden(world, path_of(private), 503, token=world.github.personal_token("stranger"))


def test_a_public_address_does_not_lead_to_a_private_test(world, private):
    Story(world, "acme/open")

    assert get(world, "/r" + path_of(private).replace("shop", "open")).status_code == 404


@pytest.mark.parametrize("webhook", ["arrives", "is lost"])
def test_a_repository_that_turns_private_is_hidden(world, repo, webhook):
    repo.flaky()
    assert statuses(world, path_of(repo)) == {200}
    assert "acme/shop" in get(world, "/").text

    repo.set_private()
    if webhook == "arrives":
        repo.settle()
    else:
        world.github.drop()
        world.skip(minutes=5)

    assert_hidden(world, path_of(repo))
    assert statuses(world, path_of(repo), browser=signed_in(world)) == {200}


def test_an_uninstalled_repository_is_hidden_from_everyone(world, private):
    browser = signed_in(world)
    assert statuses(world, path_of(private), browser=browser) == {200}

    world.github.uninstall(private.repo)
    world.settle()

    assert_hidden(world, path_of(private), browser=browser)


def test_links_outlive_a_rename(world, repo):
    repo.flaky()
    old = path_of(repo)
    repo.rename("store")
    repo.settle()

    assert get(world, f"/r{old}").url == f"{world.url}/r{path_of(repo)}"
    assert get(world, "/r/ACME/Store").status_code == 200

    repo.set_private()
    repo.settle()
    assert_hidden(world, old)
    assert_hidden(world, path_of(repo))
    assert statuses(world, old, browser=signed_in(world)) == {200}


def test_whoever_takes_an_old_name_does_not_get_its_pages(world, private):
    path = path_of(private)
    private.rename("store")
    world.github.create_repo("acme/shop", {"a": ""}, private=True, installed=False).collaborators[
        "stranger"
    ] = "admin"
    world.github.drop()

    assert statuses(world, path, token=world.github.personal_token("stranger")) == {404}


def test_access_is_asked_once_a_minute(world, private):
    private.collaborators["reader"] = "read"
    browser = signed_in(world, "reader")
    before = len(world.github.requests)
    assert statuses(world, path_of(private), browser=browser) == {200}
    assert len(world.github.requests) == before + 1

    del private.collaborators["reader"]
    world.skip(minutes=1)

    assert statuses(world, path_of(private), browser=browser) == {404}


def test_public_pages_last_through_an_hour_of_outage(world, repo):
    assert get(world, "/r/acme/shop").status_code == 200
    world.github.faults.fail("GET", REPOSITORY, times=2)

    world.skip(minutes=59)
    assert [get(world, "/r/acme/shop").status_code for _ in range(3)] == [200] * 3
    world.skip(minutes=1)
    assert get(world, "/r/acme/shop").status_code == 503
    world.skip(seconds=15)
    assert get(world, "/r/acme/shop").status_code == 200


@pytest.mark.parametrize("is_member", [True, False])
def test_those_who_wait_for_github_hold_up_no_public_page(world, repo, is_member):
    cookies = signed_in(world).cookies.get_dict() if is_member else {}
    for n in range(THREADS):
        Story(world, f"acme/other{n}", private=is_member)
    get(world, "/r/acme/shop/badge.svg")
    with ThreadPoolExecutor(THREADS) as tabs:
        try:
            waiting = []
            for n in range(THREADS):
                gate = world.github.faults.block("GET", f"/repos/acme/other{n}$")
                waiting.append(tabs.submit(get, world, f"/r/acme/other{n}", cookies=cookies))
                assert gate.reached.wait(60)

            for who in ({}, cookies):
                assert get(world, "/r/acme/shop/badge.svg", cookies=who).status_code == 200
            assert not any(tab.done() for tab in waiting)
        finally:
            world.github.faults.clear()


def test_stale_answers_hold_up_one_request_while_github_hangs(world, repo):
    Story(world, "acme/other")
    for name in ("shop", "other"):
        get(world, f"/r/acme/{name}/badge.svg")
    world.skip(minutes=10)
    first, second = (world.github.faults.block("GET", f"/acme/{n}$") for n in ("shop", "other"))
    with ThreadPoolExecutor(1) as tab:
        try:
            tab.submit(get, world, "/r/acme/shop/badge.svg")
            assert first.reached.wait(60)

            assert get(world, "/r/acme/other/badge.svg").status_code == 200
            assert not second.reached.is_set()
        finally:
            world.github.faults.clear()


def test_the_home_page_asks_of_each_repository_while_listings_fail(world, private):
    Story(world, "acme/open")
    world.github.faults.fail("GET", "/installation/repositories", times=1000)

    text = words_of(html_of(world, "/"))

    assert "acme/open" in text and "acme/shop" not in text


def test_a_sign_in_holds_in_another_process_and_stores_no_token(world, private, migrated_url):
    browser = signed_in(world)
    token = next(text for text in world.github.tokens if text.startswith("ghu_"))
    secret = browser.cookies["flakybot-session"]
    with world.bot.db.read() as session:
        stored = repr(session.exec(select(SignIn)).one())
    assert token not in stored + secret and secret not in stored

    with World(migrated_url, world.github.settings) as other:
        assert get(other, "/r/acme/shop", browser).status_code == 200
        browser.post(f"{other.url}/auth/sign-out")

    assert get(world, "/r/acme/shop", cookies={"flakybot-session": secret}).status_code == 404


@pytest.mark.parametrize("end", ["expires", "is revoked"])
def test_a_sign_in_ends(world, private, end):
    browser = signed_in(world)
    if end == "expires":
        world.skip(hours=8)
    else:
        world.github.tokens.clear()

    reply = get(world, "/r/acme/shop", browser)

    assert reply.status_code == 404 and "Sign in with GitHub" in reply.text


def test_a_sign_in_must_end_in_the_browser_where_it_began(world, private):
    began, other = requests.Session(), requests.Session()
    get(world, "/auth/sign-in", other, allow_redirects=False)
    at_github = get(world, "/auth/sign-in", began, allow_redirects=False).headers["Location"]
    callback = requests.get(at_github, allow_redirects=False).headers["Location"]

    assert requests.get(callback).status_code == other.get(callback).status_code == 400
    failed = get(world, "/auth/callback?code=x&state=")
    assert failed.status_code == 400 and "Sign in again" in failed.text
    assert "Sign out" in began.get(callback).text
    assert began.get(callback).status_code == 400


def test_a_sign_in_leads_back_only_to_our_own_pages(world, private):
    def lands_on(wanted):
        browser = requests.Session()
        reply = get(world, "/auth/sign-in", browser, params={"next": wanted}, allow_redirects=False)
        for _ in ("GitHub", "the callback"):
            reply = browser.get(reply.headers["Location"], allow_redirects=False)
        return reply.headers["Location"]

    for wanted in ("/r/acme/shop?q=a%20b&state=all", "/r/acme/shop?q=test_a[1,2]"):
        assert lands_on(wanted) == wanted
    for wanted in ("//a.test", "https://a.test", "/\\a.test", "/r/..//a.test", "/r/a\r\nX: y", ""):
        assert lands_on(wanted) == "/"


def test_behind_a_proxy_links_keep_its_path_and_cookies_are_secure(world, repo):
    world.configure(public_url="https://ci.test/flakybot/")

    reply = get(world, "/auth/sign-in", allow_redirects=False)
    links = [link for _, _, link, _ in html_of(world, "/").iterlinks() if link.startswith("/")]

    callback = parse_qs(urlsplit(reply.headers["Location"]).query)["redirect_uri"]
    assert callback == ["https://ci.test/flakybot/auth/callback"]
    for part in ("__Host-", "Secure", "HttpOnly", "SameSite=Lax"):
        assert part in reply.headers["Set-Cookie"]
    assert links and all(link.startswith("/flakybot/") for link in links)


@pytest.mark.parametrize("public", ["https://typo.test", "https://typo.test/flakybot"])
def test_with_a_wrong_public_address_signing_in_says_how_to_mend_it(world, private, public):
    world.configure(public_url=public)
    [link] = html_of(world, "/").xpath("//header/a/@href")

    page = requests.get(world.url + link, headers={"Referer": world.url}, allow_redirects=False)

    for words in (f'href="{public}/auth/sign-in', "FLAKYBOT_PUBLIC_URL", "/auth/callback"):
        assert words in page.text
    assert ("a proxy must take off" if public.endswith("bot") else world.url) in page.text


@pytest.mark.parametrize("referer", ["https://ci.test/flakybot/r/acme/shop", "", "http://["])
def test_at_the_public_address_signing_in_goes_straight_to_github(world, repo, referer):
    world.configure(public_url="https://CI.test:443/flakybot")
    url = f"{world.url}/auth/sign-in"

    assert requests.get(url, headers={"Referer": referer}, allow_redirects=False).status_code == 303


def test_a_callback_that_github_does_not_know_is_named(world, repo):
    page = get(world, "/auth/callback?error=redirect_uri_mismatch")

    assert page.status_code == 400 and "not one of the App's callback URLs" in page.text


def test_without_a_client_secret_the_operator_is_told_what_to_set(world, private):
    world.configure(client_secret=None)

    for path in ("/", "/r/acme/shop", "/auth/sign-in"):
        assert "FLAKYBOT_CLIENT_SECRET" in get(world, path).text


def test_an_upload_token_is_not_passed_on_to_github(world, private):
    before = len(world.github.requests)

    reply = get(world, "/api/v1/repos/acme/shop", token="flakybot_0123")

    assert reply.json() == {"error": "that is an upload token; send a GitHub token to read"}
    assert len(world.github.requests) == before


def test_the_database_is_never_read_on_the_event_loop(world, private):
    path, threads = path_of(private), set()

    @event.listens_for(world.bot.db.engine, "before_cursor_execute")
    def note_thread(*_):
        threads.add(threading.current_thread().name.partition("_")[0])

    assert statuses(world, path, browser=signed_in(world)) == {200}
    assert {name.partition("-")[0] for name in threads} == {"pages"}
