import json
import re

import pytest

from tests.scenarios.story import junit


def history(folder, *runs, encoding="utf-8"):
    """Each run is the tests that failed, and the fields that differ from the usual."""
    lines = []
    for number, (fails, fields) in enumerate(runs):
        (folder / f"{number}.xml").write_text(junit(fails))
        usual = {"commit": f"{number:040}", "branch": "main", "run": str(number), "job": "linux"}
        when = {"finished_at": f"2026-09-01T{number:02}:00:00+00:00", "files": [f"{number}.xml"]}
        lines.append(json.dumps(usual | when | fields) + "\r\n")
    (folder / "runs.jsonl").write_bytes("".join(lines).encode(encoding))
    return "runs.jsonl"


def test_files_are_runs_of_the_same_code(cli, tmp_path):
    (tmp_path / "1.xml").write_text(junit("test_dot", seed=5))
    assert json.loads(cli("scan", "1.xml", "--json").stdout)["suspects"] == [
        "tests.test_operator::test_dot"
    ]
    (tmp_path / "2.xml").write_text(junit())

    printed = cli("scan", ".").stdout

    assert printed.startswith("In 2 runs, flakybot would open 1 issue.")
    assert "# Flaky test: test_dot" in printed
    assert "MXNET_TEST_SEED=5 python -m pytest" in printed


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_history_gives_every_issue_in_order(cli, tmp_path, encoding):
    broken = [({"test_pad": "KeyError: 'pad'"}, {})] * 3
    retry = {"commit": f"{7:040}", "run": "7", "attempt": 2}
    runs = [((), {}), *broken, *[((), {})] * 3, ("test_dot", {}), ((), retry)]

    found = json.loads(cli("scan", history(tmp_path, *runs, encoding=encoding), "--json").stdout)

    assert [(one["kind"], one["tests"], one["open"]) for one in found["issues"]] == [
        ("broken", ["tests.test_operator::test_pad"], False),
        ("flaky", ["tests.test_operator::test_dot"], True),
    ]
    assert "3 commits in a row" in found["issues"][0]["body"]


def test_a_missing_report_is_a_warning_and_the_rest_counts(cli, tmp_path):
    done = cli("scan", history(tmp_path, ((), {"files": ["lost.xml"]}), ((), {})), "--json")

    assert json.loads(done.stdout)["runs"] == 1
    assert "lost.xml: No such file" in done.stderr


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"job": None}, "line 1: missing: job"), ({"files": "a.xml"}, "line 1: files must be a list")],
)
def test_a_bad_line_is_named(cli, tmp_path, fields, message):
    done = cli("scan", history(tmp_path, ((), fields)))

    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_a_breakage_that_comes_back_with_no_error_text_reopens_its_issue(cli, tmp_path):
    red, green = [({"test_pad": "KeyError: 'pad'"}, {})] * 3, [((), {})] * 3
    listed = history(tmp_path, *green, *red, *green, *red)
    for number in (3, 4, 5, 9, 10, 11):
        report = tmp_path / f"{number}.xml"
        report.write_text(re.sub("(?s)<failure.*</failure>", "<failure/>", report.read_text()))

    found = json.loads(cli("scan", listed, "--json").stdout)

    assert [(one["title"], one["open"]) for one in found["issues"]] == [
        ("Broken test: test_pad", True)
    ]


@pytest.mark.parametrize("bare", [0, 1])
def test_a_line_with_no_branch_still_shows_a_retry(cli, tmp_path, bare):
    runs = [("test_dot", {}), ((), {"commit": f"{0:040}", "run": "0", "attempt": 2}), ((), {})]
    runs[bare][1]["branch"] = None

    done = cli("scan", history(tmp_path, *runs))

    assert "Flaky test: test_dot" in done.stdout
    assert "1 of 3 lines have no branch" in done.stderr
