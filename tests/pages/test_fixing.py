"""The pages say what to fix first, and how."""

from dataclasses import replace

from bot.model.diagnoses import Explanation, FlakeCause, Tried
from tests.pages.visiting import html_of, json_of, path_of, words_of
from tests.scenarios.story import FILE, SOURCE, Story, job
from tests.scenarios.test_triggers import COMMAND, FOUND, diagnosed
from tests.scenarios.trials import answer, with_workflow


def how_to_fix(repo, name="test_countsketch"):
    return html_of(repo.world, f"/r{path_of(repo, name)}").get_element_by_id("fix")


def test_the_worst_test_leads_with_its_cause_and_the_command_that_fails(world, repo):
    diagnosed(repo)
    repo.flaky({"test_dot": "KeyError: 'dot'"})
    repo.flake(pull=repo.open_pull({"a.txt": "a"}))

    first, second = map(words_of, html_of(world, "/r/acme/shop").find_class("cards")[0])
    how = how_to_fix(repo)

    assert "Blocked 1 pull request, turned 2 runs red" in first and "Cause: timing" in first
    assert "test_dot" in second and "not known yet" in second
    assert [words_of(one) for one in how.find_class("command")] == [COMMAND]
    assert "worker thread pauses for 0.05 s before pool.py:10" in words_of(how)
    assert "10 of 10 runs" in words_of(how) and "never sleep" in words_of(how)
    assert f"{repo.html_url}/blob/{repo.head}/pool.py#L10" in how.xpath(".//a/@href")
    assert json_of(repo)["fix_first"][0]["cause"]["reproduce"] == COMMAND


def test_with_no_cause_it_gives_the_comment_that_looks_for_one(repo):
    issue = with_workflow(repo).flaky()
    local, comment = map(words_of, how_to_fix(repo).find_class("command"))
    assert local == f"flakybot diagnose {FILE}::test_countsketch"

    repo.say(issue, comment)
    answer(repo, runs=0, explanation=Explanation(tried=(Tried(FlakeCause.CLOCK, 9, "leap day"),)))

    assert "found no cause" in words_of(how_to_fix(repo))
    assert "Clock: leap day (9 runs)" in words_of(how_to_fix(repo))


def test_a_diagnosis_is_only_ever_text(repo):
    markup = "`<img src=x>`"
    trigger = replace(FOUND.trigger, cause=FlakeCause.POLLUTED, earlier=(markup,))
    diagnosed(repo, replace(FOUND, trigger=trigger, where=(markup,), reproduce=markup))

    how = how_to_fix(repo)

    assert words_of(how).count("<img src=x>") == 3 and not how.xpath(".//img")


def test_excused_runs_are_shown(world, repo):
    repo.configure(check={"jobs": ["linux"]})
    repo.greens(30)
    repo.flaky()
    repo.ci(pull=repo.open_pull({"a.txt": "a"}), fails="test_countsketch")

    excused = json_of(repo)["excused"]

    assert excused["runs"] == json_of(repo, path_of(repo))["excused"]["runs"] == 1
    assert "Red runs excused 1 saved 10 min" in words_of(html_of(world, "/r/acme/shop"))
    assert "excused, 28 days1 saved 10 min" in words_of(html_of(world, f"/r{path_of(repo)}"))


def test_a_test_shows_its_package_and_its_settings(world):
    repo = Story(world, files={f"libs/{name}/{FILE}": SOURCE for name in ("api", "web")})
    run = repo.run(job("api (3.9)", "test_dot"), job("api (3.12)"), job("web (3.9)"))
    repo.retry(run)

    test = json_of(repo, path_of(repo, "test_dot"))

    assert test["package"] == "libs/api"
    assert test["diagnose"].startswith("cd libs/api && flakybot diagnose tests")
    assert [(one["setting"], one["failures"], one["runs"]) for one in test["settings"]] == [
        ("ci / api (3.9)", 1, 2),
        ("ci / api (3.12)", 0, 1),
    ]
    assert "ci / api (3.9) 1 of 2 50%" in words_of(html_of(world, f"/r{path_of(repo, 'test_dot')}"))
