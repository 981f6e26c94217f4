"""Whatever people do to the source, the issue ends up true."""

from tests.scenarios.skipping import TEST, bot_pulls, disabled, proposed, source, with_decorator
from tests.scenarios.story import FILE, SOURCE, Story
from tests.scenarios.trials import answer, with_workflow
from tests.standin import Job

WITHOUT = SOURCE.replace(f"def {TEST}():", "def test_other():")
ALONE = f"def {TEST}():\n    assert True\n"


def asked_for(repo, part):
    return [request.path for request in repo.github.requests if part in request.path]


def test_a_push_costs_one_listing_at_most(repo):
    repo.push()
    assert not asked_for(repo, "/git/trees/")
    repo.flaky()
    repo.github.requests.clear()

    repo.push()

    assert len(asked_for(repo, "/git/trees/")) == 1
    assert not asked_for(repo, "/git/blobs/")


def test_a_marker_added_and_removed_by_hand(repo):
    issue, pull = proposed(repo)
    repo.push({FILE: with_decorator(SOURCE, f'@pytest.mark.skip("see #{issue.number}")')})
    assert "Disabled test" in issue.labels
    assert pull.state == "closed"

    repo.push({FILE: SOURCE})
    assert "Disabled test" not in issue.labels
    assert (issue.state, repo.state_of(TEST)) == ("open", "watching")


def test_a_requirement_is_no_marker(repo):
    repo.flaky()
    repo.push({FILE: with_decorator(SOURCE, '@pytest.mark.skipif(NO_GPU, reason="needs a GPU")')})

    assert repo.state_of(TEST) == "flaky"


def test_a_skip_that_it_flaked_in_spite_of_is_no_marker(repo):
    repo.push({FILE: with_decorator(SOURCE, '@pytest.mark.skipif(MAC, reason="flaky there")')})
    repo.flaky()

    assert repo.state_of(TEST) == "flaky"


def test_a_moved_test_keeps_its_issue(repo):
    issue = repo.flaky()
    repo.push({FILE: WITHOUT, "tests/test_sketch.py": ALONE})
    assert "tests/test_sketch.py" in issue.body

    case = f'<testsuite name="pytest"><testcase classname="tests.test_sketch" name="{TEST}">'
    red = {"junit": {"a.xml": f'{case}<failure message="no"/></testcase></testsuite>'}}
    green = {"junit": {"a.xml": f"{case}</testcase></testsuite>"}}
    repo.retry(repo.run(Job("linux", "failure", artifacts=red)), Job("linux", artifacts=green))

    assert repo.accusations == [issue]
    assert "2 of 4 runs" in issue.body


def test_a_renamed_test_is_known_by_its_marker(repo):
    issue = disabled(repo)
    repo.push({FILE: source(repo).replace(TEST, "test_sketch")})
    repo.wait(days=1)

    assert answer(repo).test == f"{FILE}::test_sketch"
    assert issue.state == "open"


def test_a_deleted_test_closes_its_issue_and_a_restored_one_reopens_it(repo):
    issue, pull = proposed(repo)
    repo.push({FILE: WITHOUT})
    assert (issue.state, pull.state) == ("closed", "closed")

    repo.push({FILE: SOURCE})
    assert issue.state == "open"


def test_a_deletion_is_seen_among_more_files_than_can_be_read(world):
    many = {f"tests/test_{n}.py": f"def test_{n}(): pass\n" for n in range(110)}
    repo = Story(world, files={FILE: SOURCE} | many)
    issue = repo.flaky()

    repo.push({FILE: WITHOUT})

    assert (issue.state, repo.state_of(TEST)) == ("closed", "gone")


def test_another_language_is_skipped_by_hand_and_followed(world):
    path, test = "src/test/scala/shop/CartTest.scala", "  @Test\n  def adds() = {\n  }\n"
    repo = Story(world, files={path: f"class CartTest {{\n\n{test}}}\n"})
    with_workflow(repo, disable={"after_flakes": 1})
    case = '<testsuite name="shop.CartTest"><testcase classname="shop.CartTest" name="adds">'
    red = {"junit": {"a.xml": f'{case}<failure message="no"/></testcase></testsuite>'}}
    green = {"junit": {"a.xml": f"{case}</testcase></testsuite>"}}
    repo.retry(repo.run(Job("linux", "failure", artifacts=red)), Job("linux", artifacts=green))
    (issue,) = repo.accusations
    assert "has to be made by hand" in issue.comments[-1].body

    repo.push({path: f'class CartTest {{\n\n  @Disabled("{issue.html_url}")\n{test}}}\n'})

    assert "Disabled test" in issue.labels
    assert "removed by hand" in issue.body
    assert not (bot_pulls(repo) or repo.dispatches)
