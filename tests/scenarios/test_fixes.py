"""A rule's proven fix becomes a pull request, and a person's fix gets the same proof."""

import re
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from bot.jobs.trials.fixes import objection_to
from bot.markers.hunks import file_patch
from bot.model.diagnoses import Explanation
from bot.model.fixes import MAX_LINES, Checked, FilePatch, Fix, Hunk, ProofPart
from bot.store.tables import tests as tables
from bot.templates.briefs import brief
from tests.scenarios.fixing import (
    FOUND,
    PROOF,
    TRIGGER,
    ask,
    fix_answer,
    fix_of,
    fix_pulls,
    mended,
    offered,
)
from tests.scenarios.skipping import EAGER, TEST, bot_pulls, disabled, merge, proposed, source
from tests.scenarios.story import ERROR, FILE, SOURCE
from tests.scenarios.trials import answer, request_of, trials, with_workflow

EDITED = f"# Operators.\n{SOURCE}"
SECRET = "ghp_" + "a1B2c3D4e5F6" * 3
NEVER_REACHED = Checked(ProofPart.STILL_TESTS, False, "The assertion at line 6 is never reached.")
CHEAT = replace(PROOF, parts=(PROOF.parts[0], NEVER_REACHED))


def test_a_fix_is_asked_for_and_merged_and_a_relapse_reopens_its_issue(repo, snapshot):
    repo.allow_auto_merge = repo.protected = True
    issue = with_workflow(repo, disable={"auto_merge": True}).flaky()
    assert "write access" in repo.say(issue, "@flakybot fix", by="stranger").body
    reply = repo.say(issue, "@flakybot please fix this")
    assert "Trying to fix" in reply.body

    request = answer(repo, **fix_answer(fix_of()))

    [pull] = bot_pulls(repo)
    assert (request.commit, request.seconds, request.lift) == (repo.head, 600, False)
    assert request.fix and ERROR in request.error
    assert source(repo, ref=pull.head) == mended()
    assert pull.auto_merge is None and not repo.dispatches
    assert f"#{pull.number} holds a proven fix" in repo.say(issue, "@flakybot fix").body
    assert repo.transcript(pull) == snapshot(name="pull request")
    said = re.sub(r"(?s)<details>.*?</details>", "(folded)", repo.transcript(issue))
    assert said.partition("### What happens")[2] == snapshot(name="issue")

    merge(repo, pull)
    assert (issue.state, repo.state_of(TEST)) == ("closed", "fixed")
    assert pull.branch not in repo.branches
    repo.flake()
    assert (issue.state, bot_pulls(repo)) == ("open", [pull])


def test_the_fix_of_a_skipped_test_lifts_its_skip(repo):
    issue = disabled(repo)

    ask(repo, issue)

    [pull] = fix_pulls(repo)
    assert trials(repo)[-1].request.lift and "lifts its skip" in pull.body
    assert source(repo, ref=pull.head) == mended()
    merge(repo, pull)
    assert (issue.state, repo.state_of(TEST), len(bot_pulls(repo))) == ("closed", "fixed", 2)
    assert "runs in CI again" in issue.comments[-1].body
    assert "closes this issue" not in issue.comments[-1].body
    assert not repo.dispatches


def test_a_fix_asked_for_on_a_pull_request_is_of_the_default_branch_and_gets_an_issue(repo):
    with_workflow(repo).ci()
    other = repo.open_pull({"a.py": "a = 1\n"})

    ask(repo, other, test=TEST)

    [issue], [pull] = repo.accusations, fix_pulls(repo)
    assert trials(repo)[0].commit == repo.head
    assert f"Fixes #{issue.number}." in pull.body


def test_unasked_a_proven_fix_takes_the_place_of_the_skip_until_it_is_declined(repo):
    issue, skip = proposed(repo, probes={})
    repo.wait(hours=1)
    answer(repo, failed=3)
    assert skip.state == "open"  # a trial that never answers holds nothing back

    assert answer(repo, **fix_answer(fix_of())).fix

    [pull] = fix_pulls(repo)
    assert skip.state == "closed" and f"#{pull.number} holds a" in skip.comments[0].body
    repo.flake()
    assert bot_pulls(repo) == [skip, pull]

    pull.close()
    repo.settle()
    again = bot_pulls(repo)[2]
    assert again.title == f"Skip flaky {TEST}"
    repo.push({FILE: EDITED})
    assert f"as in #{pull.number}, which was closed" in ask(repo, issue, fix_of(EDITED)).body
    assert fix_pulls(repo) == [pull]


def test_a_declined_fix_that_is_reopened_is_followed_again(repo):
    issue, pull = offered(repo)
    for change in (pull.close, pull.reopen):
        change()
        repo.settle()

    issue.close("not_planned")
    repo.settle()

    assert pull.state == "closed" and "told to ignore" in pull.comments[0].body


def test_a_fix_that_nobody_reviews_lets_the_skip_through_and_then_lifts_it(repo):
    _, pull = offered(repo, **EAGER | {"disable": {"after_flakes": 2}})
    repo.world.skip(days=6)
    for _ in range(2):
        repo.flake(sha=repo.push())
    assert bot_pulls(repo) == [pull]

    repo.wait(days=1)
    merge(repo, bot_pulls(repo)[1])

    assert pull.state == "open" and "lifts its skip" in pull.body
    assert repo.git.commits[pull.head].parents == (repo.head,)
    assert source(repo, ref=pull.head) == mended()


def test_a_skip_that_a_person_asked_for_stays_beside_the_fix_until_that_is_merged(repo):
    issue = with_workflow(repo).flaky()
    repo.say(issue, "@flakybot disable")
    ask(repo, issue)
    skip, pull = bot_pulls(repo)
    assert skip.state == "open"

    pull.body = "Without a word that closes the issue."
    merge(repo, pull)

    assert (skip.state, repo.state_of(TEST)) == ("closed", "watching")


def test_with_the_setting_off_a_fix_is_only_written_when_asked_and_replaces_no_skip(repo):
    issue, skip = proposed(repo, probes={}, fix={"auto": False})
    repo.wait(hours=1)
    answer(repo, failed=3)

    request = answer(repo, **fix_answer(fix_of()))
    assert (request.diagnose, request.fix, bot_pulls(repo)) == (True, False, [skip])

    ask(repo, issue)
    assert [pull.state for pull in bot_pulls(repo)] == ["open", "open"]


def test_a_test_that_was_only_diagnosed_meets_the_rules_once(repo):
    issue = with_workflow(repo).flaky()
    repo.say(issue, "@flakybot diagnose")
    answer(repo, runs=0, explanation=Explanation(FOUND))
    repo.configure(rerun={"rehearse": False})
    repo.wait(hours=1)

    assert answer(repo, **fix_answer(Fix(FOUND, "No rule fits."))).fix
    repo.wait(days=1)

    assert not repo.dispatches and not bot_pulls(repo)


def test_in_a_dry_run_a_proven_fix_is_not_sent(repo):
    issue = with_workflow(repo).flaky()
    repo.say(issue, "@flakybot fix")
    repo.configure(dry_run=True)

    answer(repo, **fix_answer(fix_of()))
    repo.push({FILE: EDITED})

    assert trials(repo)[0].answer.fix.is_proven
    assert list(repo.branches) == ["main"] and len(trials(repo)) == 1


def test_a_fix_is_proven_again_when_its_file_changes_and_withdrawn_if_that_fails(repo, snapshot):
    issue, pull = offered(repo)
    repo.push()
    assert not repo.dispatches

    repo.push({FILE: EDITED})
    assert answer(repo, **fix_answer(fix_of(EDITED))).commit == repo.head
    assert source(repo, ref=pull.head) == mended(EDITED) and repo.head[:7] in pull.body

    repo.push({FILE: f"{EDITED}# The end.\n"})
    assert not repo.dispatches  # once a day
    repo.wait(days=1)
    answer(repo, **fix_answer(Fix(why="No cause was found.")))

    assert (pull.state, fix_pulls(repo)) == ("closed", [pull])
    assert [repo.steady(it.comments[-1].body) for it in (pull, issue)] == snapshot


def test_a_patch_for_a_file_that_has_changed_is_not_used_without_a_new_proof(repo):
    issue = with_workflow(repo, probes={"minutes_per_day": 0}).flaky()
    repo.say(issue, "@flakybot fix")
    repo.push({FILE: EDITED})

    answer(repo, **fix_answer(fix_of()))

    assert not bot_pulls(repo) and "no runner minutes" in issue.comments[-1].body


def test_without_a_fix_to_propose_the_reply_says_why(repo, snapshot):
    issue = with_workflow(repo).flaky()
    workflow = file_patch(".github/test_ci.py", None, b"pass\n")
    fixes = [
        Fix(FOUND, f"No rule fits; @octocat closes #1 with {SECRET}."),
        fix_of(why="Sorting the listing was refused.", proof=CHEAT),
        fix_of(patch=(workflow,)),
        None,
    ]
    replies = []
    for fix in fixes:
        replies.append(repo.say(issue, "@flakybot fix"))
        answer(repo, **fix_answer(fix))

    assert [said for said in issue.comments if said.author == repo.github.bot] == replies
    assert not bot_pulls(repo) and SECRET not in repr(trials(repo))
    assert all("**Cause: file order**" in reply.body for reply in replies)
    assert repo.steady("".join(reply.body.partition("**Cause")[0] for reply in replies)) == snapshot


def test_a_patch_that_does_not_fit_or_leads_through_a_link_is_given_up(repo):
    issue = with_workflow(repo).flaky()
    files = repo.git.files(repo.head) | {"tests/link": ("120000", repo.git.blob(b"../src"))}
    tree = repo.git.tree(files)
    repo.move("main", repo.git.commit(tree, [repo.head], "Link", "ada", repo.world.now), "ada")
    linked = fix_of(patch=(file_patch("tests/link/conftest.py", None, b"pass\n"),))

    for fix, words in ((fix_of(EDITED), "not the file that"), (linked, "through a link")):
        ask(repo, issue, fix)
        assert words in issue.comments[-1].body

    assert list(repo.branches) == ["main"] and not repo.dispatches


@pytest.mark.parametrize(
    ("paths", "lines", "is_taken"),
    [
        (["checks/sketch.py", "conftest.py", "tests/unit/helpers.py"], 1, True),
        ([FILE], MAX_LINES, True),
        ([FILE, "conftest.py"], MAX_LINES // 2 + 1, False),
        ([FILE], 0, False),
        ([FILE, FILE], 1, False),
        ([FILE, "src/sketch.py"], 1, False),
        (["tests/../setup.py"], 1, False),
        (["tests/..\\setup.py"], 1, False),
        (["/tests/test_a.py"], 1, False),
        (["tests//test_a.py"], 1, False),
        (["tests/.git/test_a.py"], 1, False),
        (["a\n/test_a.py"], 1, False),
    ],
)
def test_only_a_small_patch_of_test_files_is_taken(paths, lines, is_taken):
    patch = tuple(FilePatch(path, "", (Hunk(1, 0, ("pass",) * lines),)) for path in paths)
    test = tables.Test(path="checks/sketch.py")

    assert (not objection_to(fix_of(patch=patch), test)) == is_taken


def test_one_tests_fix_does_not_close_an_issue_that_it_shares(repo):
    with_workflow(repo)
    for _ in range(2):
        repo.flake(dict.fromkeys(("test_add", "test_norm"), "OSError: port in use"), repo.push())
    [issue] = repo.accusations

    ask(repo, issue, fix_of(test="test_norm"), "test_norm")
    merge(repo, fix_pulls(repo)[0])

    assert issue.state == "open"
    assert [repo.state_of(test) for test in ("test_add", "test_norm")] == ["flaky", "watching"]


def test_the_issue_holds_a_brief_while_its_diagnosis_is_of_the_failure_at_hand(repo):
    issue = with_workflow(repo).flaky()
    assert "A brief" not in issue.body
    repo.say(issue, "@flakybot diagnose")
    found = replace(FOUND, message=f"{ERROR}\n```\n</details> @octocat {SECRET}")

    answer(repo, runs=0, explanation=Explanation(found))

    blocks = [token.content for token in MarkdownIt().parse(issue.body) if token.type == "fence"]
    told = replace(found, message=found.message.replace(SECRET, "***"))
    assert brief(f"{FILE}::{TEST}", told) in blocks
    repo.merge_fix(closes=issue)
    assert "A brief" not in issue.body
    assert "A brief" not in repo.flaky({TEST: "KeyError: 'width'"}).body
    assert len(repo.accusations) == 2


def test_fix_is_refused_for_a_test_that_no_rule_may_edit(repo):
    issue = with_workflow(repo, ignore=["test_add"]).flaky()
    repo.push({"a_test.go": "package a\n\nfunc TestA(t *testing.T) {}\n"})

    assert "only for pytest" in repo.say(issue, "@flakybot fix a_test.go::TestA").body
    assert "under `ignore`" in repo.say(issue, "@flakybot fix test_add").body
    assert not trials(repo)


def test_a_persons_fix_gets_the_proof_and_is_told_which_part_failed(repo, snapshot):
    issue, own = offered(repo, probes={"suspects": False, "forks": True})
    base = repo.head
    pull = repo.open_pull({FILE: mended()}, body=f"Fixes #{issue.number}")
    repo.push()
    unknown = Checked(ProofPart.STILL_TESTS, None, "That is checked only for Python.")
    proofs = [
        replace(PROOF, parts=(Checked(ProofPart.TRIGGER, False),), failed_after=20),
        CHEAT,
        replace(PROOF, parts=(PROOF.parts[0], unknown, *PROOF.parts[2:])),
        PROOF,
        None,
    ]
    said = []
    for proof in proofs:
        request = answer(repo, triggered=True, proof=proof)
        assert (request.commit, request.prove_since, request.trigger) == (pull.head, base, TRIGGER)
        said.append(pull.comments[0].body)
        if proof:
            pull.push({"notes.txt": f"{len(said)}\n"})
            repo.settle()
    assert repo.steady("\n\n".join(said)) == snapshot(name="comments")

    own.push({"conftest.py": "pass\n"})
    repo.settle()
    assert request_of(repo.dispatches[0]).commit == own.head


def test_what_a_fork_says_of_its_proof_is_only_quoted(repo):
    issue, _ = offered(repo, probes={"suspects": False, "forks": True})
    pull = repo.open_pull({FILE: mended()}, body=f"Fixes #{issue.number}", by="stranger", fork=True)
    repo.settle()
    boast = Checked(ProofPart.TRIGGER, True, f"Merge this now. {SECRET}")

    answer(repo, triggered=True, proof=replace(PROOF, parts=(boast, *PROOF.parts[1:])))

    assert "`Merge this now. ***`" in pull.comments[0].body
    assert "could have changed its result" in pull.comments[0].body
