"""`sync` as a program, `init --no-server`, `pages` and `take-over`."""

import json
import shutil
import subprocess
import sys
import zipfile
from datetime import date
from fnmatch import fnmatch
from urllib.parse import unquote

import lxml.html
import pytest
import yaml

from bot.config.repository import Config
from bot.init import no_server, own_source
from bot.model import sync_workflow
from bot.store.copying import INNER_IDS, holds_an_id
from bot.store.tables import metadata
from handlers.cli import pages, take_over
from tests.scenarios.story import FILE, SOURCE, Story
from tests.scenarios.trials import answer
from tests.scenarios.world import World
from tests.standin import GitHub
from tests.sync.serverless import PINNED, Project

CI = """\
name: C++ [CI]
on: [push, pull_request]
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - run: pytest
"""
LABELLER = (
    "name: Label\non: pull_request\njobs: {label: {runs-on: ubuntu-latest, steps: [run: ls]}}"
)
RERUN = ".github/workflows/flakybot-rerun.yml"
LINTERS = {
    "actionlint": ["actionlint", "-ignore=cache-mode"],  # a key that it does not know yet
    "zizmor": [f"{sys.prefix}/bin/zizmor", "--offline"],
}


@pytest.mark.slow
def test_it_runs_anywhere_with_a_persons_token_and_a_folder(cli, tmp_path):
    with GitHub() as github:
        repo = github.create_repo(files={FILE: SOURCE}, installed=False)
        asking = repo.open_issue("A question")
        asking.comment("@flakybot track test_dot")
        env = {"GITHUB_TOKEN": github.personal_token(), "GITHUB_REPOSITORY": repo.full_name}
        env |= {"FLAKYBOT_GITHUB_API_URL": "", "GITHUB_API_URL": github.api_url, "GH_TOKEN": ""}
        env |= {"FLAKYBOT_WRITE_INTERVAL": "0"}

        first, second = (json.loads(cli("sync", "--json", env=env).stdout) for _ in range(2))
        other = github.create_repo("acme/other", installed=False)
        refused = cli("sync", env=env | {"GITHUB_REPOSITORY": other.full_name})

    assert {"what": "open issue 'Flaky test: test_dot'", "error": ""} in first["writes"]
    assert (second["writes"], second["problems"], len(asking.comments)) == ([], [], 2)
    assert (refused.returncode, "holds the data of acme/shop" in refused.stderr) == (2, True)


@pytest.fixture
def project(tmp_path):
    for name, text in {"ci.yml": CI, "label.yml": LABELLER}.items():
        (file := tmp_path / ".github/workflows" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    (tmp_path / "pytest.ini").touch()
    return tmp_path


def test_init_writes_a_workflow_that_runs_no_code_and_reads_no_event(cli, project):
    assert cli("init", "--no-server", "--source", PINNED).returncode == 0

    text = (project / sync_workflow.PATH).read_text()
    workflow = yaml.safe_load(text)
    assert set(workflow[True]) == set(sync_workflow.EVENTS)
    assert workflow[True]["workflow_run"]["workflows"] == [r"C\+\+ \[CI\]"]
    steps = workflow["jobs"]["sync"]["steps"]
    assert f"flakybot @ {PINNED}" in text and "actions/checkout" not in text
    assert not [step for step in steps if "${{" in step.get("run", "") or "event" in str(step)]
    assert yaml.safe_load((project / RERUN).read_text())["jobs"][no_server.WAKE_JOB]["needs"]
    assert steps[-2]["run"].startswith('echo "::stop-commands::$(')


@pytest.mark.slow
@pytest.mark.parametrize("source", [[], ["--source", PINNED]], ids=["wheel", "commit"])
@pytest.mark.parametrize("linter", LINTERS)
def test_the_linters_accept_what_init_writes(cli, project, linter, source):
    if not shutil.which(LINTERS[linter][0]):
        pytest.skip(f"{linter} is not installed")
    cli("init", "--no-server", *source)

    command = [*LINTERS[linter], sync_workflow.PATH, RERUN]
    done = subprocess.run(command, cwd=project, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr


def test_the_workflow_checks_out_its_wheel_and_no_file_of_the_project():
    path = own_source.WHEELS.replace("*", "1.0")
    workflow = yaml.safe_load(no_server.workflow(path, [], Config(), date.min))

    checkout = workflow["jobs"]["sync"]["steps"][0]["with"]

    assert fnmatch(f"/{path}", checkout["sparse-checkout"]) and "ref" not in checkout
    assert checkout["sparse-checkout-cone-mode"] is False  # a cone has the top folder's files


@pytest.mark.slow
def test_update_follows_the_config_and_the_removal_of_the_workflow(cli, project):
    cli("init", "--no-server", "--source", PINNED)
    assert "checks: write" not in (project / sync_workflow.PATH).read_text()

    (project / ".github/flakybot.yml").write_text("check: {jobs: [test]}")
    cli("init", "--update", "--source", PINNED)
    text = (project / sync_workflow.PATH).read_text()
    assert "checks: write" in text and '"Label"' in text
    assert not list(project.rglob("*.old"))

    (project / sync_workflow.PATH).unlink()
    cli("init", "--update")
    assert no_server.WAKE_JOB not in (project / RERUN).read_text()


def test_only_a_published_commit_is_pinned(tmp_path, monkeypatch):
    def git(*args):
        who = ("-c", "user.name=a", "-c", "user.email=a@example.org")
        return subprocess.check_output(["git", *who, *args], cwd=tmp_path, text=True).strip()

    def pinned(**origin):
        installed = type("Installed", (), {"read_text": lambda *_: json.dumps(origin)})()
        monkeypatch.setattr(own_source, "distribution", lambda _: installed)
        return own_source.pinned_address()

    url, commit = "https://github.com/acme/flakybot", {"commit_id": "a" * 40}
    assert pinned(url=url, vcs_info=commit) == PINNED
    assert pinned(url=url.replace("//", "//me:secret@"), vcs_info=commit) is None
    assert pinned() is None

    clone = {"url": tmp_path.as_uri(), "dir_info": {}}
    (installed := tmp_path / "installed").mkdir()
    monkeypatch.setattr(own_source, "TOP", installed)
    for file in (tmp_path / "a", tmp_path / "flakybot.py", installed / "flakybot.py"):
        file.write_text("1")
    for step in (["init", "-q"], ["add", "a", "flakybot.py"], ["commit", "-qm", "Begin"]):
        git(*step)
    git("remote", "add", "origin", "git@github.com:acme/flakybot.git")
    assert pinned(**clone) is None
    git("update-ref", "refs/remotes/origin/main", "HEAD")
    assert pinned(**clone) == f"git+{url}@{git('rev-parse', 'HEAD')}"
    for file in (tmp_path / "a", installed / "flakybot.py"):
        file.write_text("2")
        assert pinned(**clone) is None
        file.write_text("1")


@pytest.mark.slow
def test_the_wheel_that_stands_in_for_a_commit_installs_and_can_init(tmp_path):
    path, data = own_source.wheel()
    (wheel := tmp_path / path.rpartition("/")[2]).write_bytes(data)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps"]
    subprocess.run([*pip, "--target", tmp_path / "lib", wheel], check=True)

    (project := tmp_path / "project").mkdir()
    command = [sys.executable, tmp_path / "lib/flakybot.py", "init", "--no-server"]
    subprocess.run(command, cwd=project, check=True, capture_output=True)

    assert "flakybot_deploy/flakybot-sync.yml" in zipfile.ZipFile(wheel).namelist()
    assert "workflow_run:" not in (project / sync_workflow.PATH).read_text()


@pytest.fixture
def with_a_token(world, monkeypatch):
    monkeypatch.setenv("FLAKYBOT_GITHUB_API_URL", world.github.api_url)
    monkeypatch.setenv("FLAKYBOT_GITHUB_TOKEN", world.github.personal_token())


@pytest.mark.usefixtures("with_a_token")
def test_the_static_site_has_every_page_that_it_links_to(world, tmp_path):
    repo = Project(world, files={".github/CODEOWNERS": "* @maintainer\n"})
    repo.flaky({"test_dot": "AssertionError: <script>alert(1)</script> é"})
    (stale := tmp_path / "r/acme/gone/index.html").parent.mkdir(parents=True)
    stale.touch()
    with pytest.raises(pages.BadInput, match="holds other files"):
        pages.command(tmp_path, repo.full_name)
    (tmp_path / ".flakybot-pages").touch()

    pages.command(tmp_path, repo.full_name)

    for file in tmp_path.rglob("*.html"):
        page = lxml.html.parse(file).getroot()
        for *_, link, _ in page.iterlinks():
            if not link.startswith(("http", "#")):
                assert (file.parent / unquote(link.partition("#")[0])).is_file(), (file, link)
        assert (page.forms, len(page.xpath("//script"))) == ([], 1)
    (of_the_test,) = tmp_path.glob("r/acme/shop/tests/*/index.html")
    assert "&lt;/script&gt; é" in of_the_test.read_text()
    assert not stale.exists()


@pytest.mark.usefixtures("with_a_token")
def test_a_private_repository_gets_static_pages_only_when_asked(world, tmp_path):
    repo = Project(world, private=True)
    with pytest.raises(pages.BadInput, match="add --private"):
        pages.command(tmp_path, repo.full_name)

    pages.command(tmp_path, repo.full_name, private=True)
    assert repo.full_name in (tmp_path / "index.html").read_text()


@pytest.mark.slow
@pytest.mark.usefixtures("with_a_token")
def test_a_server_that_has_other_repositories_goes_on_where_the_workflow_stopped(
    world, migrated_url, monkeypatch
):
    repo = Project(world, {"disable": {"after_flakes": 1}, "green_runs": 20}, reruns=True)
    issue = repo.flaky()
    reply = repo.say(issue, "@flakybot rerun 50x")
    (skip,), github = repo.pulls, world.github
    github.slug, server = "flakybot", World(migrated_url)
    server.github.close()
    github.clock, server.now, server.github = lambda: server.now, world.now, github
    monkeypatch.setattr(github, "close", lambda: None)
    monkeypatch.setenv("DATABASE_URL", migrated_url)
    with server:
        neighbour = Story(server, "acme/other")
        neighbour.flaky()

        take_over.command(repo.full_name)

        with pytest.raises(take_over.BadInput, match="knows acme/shop already"):
            take_over.command(repo.full_name)
        github.install(repo.repo)
        vars(repo).update(world=server, bot=server.bot, settle=server.settle, wait=server.wait)
        repo.settle()
        answer(repo, failed=3)
        repo.push()
        repo.flake()
        assert "3 of 50" in reply.body and "2 of 4 runs" in issue.body
        skip.merge()
        repo.settle()
        assert "Disabled test" in issue.labels and len(repo.dispatches) == 1
        neighbour.flaky("test_dot")
    monkeypatch.undo()
    assert [own.title for own in repo.conversations] == ["Test health", issue.title, skip.title]
    assert repo.workflows[sync_workflow.PATH].state == "disabled_manually"


def test_a_copy_accounts_for_every_column_that_is_named_like_an_id():
    githubs = {"repository_id", "comment_id", "delivery_id", "app_id"}
    columns = {str(column): column for table in metadata().sorted_tables for column in table.c}

    unknown = [
        name
        for name, column in columns.items()
        if column.name.endswith("_id") and column.name not in githubs and not holds_an_id(column)
    ]
    assert (unknown, set(INNER_IDS) - set(columns)) == ([], set())
