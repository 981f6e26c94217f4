import shutil

import pytest

from tests.pages.browser import PHONE, chromium
from tests.pages.visiting import path_of
from tests.scenarios.story import Story, job
from tests.scenarios.test_triggers import COMMAND, diagnosed

SCRIPT = "<script>alert(1)</script>"
LONG = "test_" + "long" * 100


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_a_maintainer_signs_in_and_finds_a_test_by_keyboard(world):
    repo = Story(world, private=True)
    run = repo.run(job(fails={SCRIPT: "KeyError: " + "x" * 500, LONG: "ValueError: odd"}))
    repo.retry(run, job(tests=[SCRIPT, LONG]))
    asked, complaints = [], []

    with chromium() as browser:
        page = browser.new_page(viewport=PHONE)
        page.goto(f"{world.url}/r/acme/shop")
        page.get_by_role("link", name="Sign in with GitHub").press("Enter")
        page.wait_for_selector("#tests")
        page.on("request", lambda request: asked.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))

        def press(key):
            with page.expect_navigation():
                page.keyboard.press(key)

        def tab_to(text):
            for _ in range(40):
                page.keyboard.press("Tab")
                if page.evaluate("document.activeElement.textContent").strip() == text:
                    return style(":focus", "outlineStyle")
            raise AssertionError(f"the keyboard never reaches {text}")

        def style(selector, name):
            return page.locator(selector).evaluate(f"one => getComputedStyle(one).{name}")

        def width():
            return page.evaluate("document.documentElement.scrollWidth")

        assert width() == PHONE["width"]
        assert tab_to("Test") == "solid"
        press("Enter")
        assert page.locator("[aria-sort=ascending]").inner_text().startswith("Test")

        page.get_by_role("searchbox").fill("<script")
        press("Enter")
        assert page.locator("tbody .name").all_inner_texts() == [SCRIPT]
        tab_to(SCRIPT)
        press("Enter")
        assert page.locator("h1").inner_text() == SCRIPT
        assert width() == PHONE["width"]
        assert style(".strip .failed", "height") != style(".strip .passed >> nth=0", "height")

        light = style("body", "backgroundColor")
        page.emulate_media(color_scheme="dark")
        assert style("body", "backgroundColor") != light

        tab_to("Sign out")
        press("Enter")
        assert "acme/shop" not in page.content()

    assert not complaints
    assert all(url.startswith(world.url) for url in asked)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_the_narrowest_phone_fits_every_page_and_a_keyboard_copies_the_command(world, repo):
    repo.greens(30, on=LONG[:90])
    diagnosed(repo)
    repo.flake(seed=7, on=LONG[:90])
    repo.retry(repo.run(job(fails={LONG: "KeyError: " + "x" * 500})), job(tests=[LONG]))
    test = f"/r{path_of(repo)}"
    lists = [f"{test}/{name}" for name in ("failures", "timeline", "trials")]

    with chromium() as browser:
        page = browser.new_page(viewport=PHONE, permissions=["clipboard-read", "clipboard-write"])
        for path in ("/", "/nowhere", "/r/acme/shop", f"/r{path_of(repo, LONG)}", *lists, test):
            page.goto(world.url + path)
            page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
            assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"], path
        sizes = [mark.bounding_box() for mark in page.locator(".strip .mark").all()]
        copied = []
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.locator("button.copy:focus").count():
                page.keyboard.press("Enter")
                page.wait_for_selector("button:focus:text('Copied')")
                copied.append(page.evaluate("navigator.clipboard.readText()"))

    assert len({size["width"] for size in sizes}) == 1 < len({size["height"] for size in sizes})
    assert {COMMAND, "MXNET_TEST_SEED=7"} <= set(copied)
