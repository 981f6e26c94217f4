"""`flakybot init` on a project's own workflows."""

import json
import random
import shutil
import subprocess
import sys

import pytest

from bot.init import stamps
from bot.init.advice import account_of
from bot.init.ci_jobs import copy_ci
from bot.init.finding_tests import sightings
from bot.init.rerun_workflow import text_of
from bot.workflows.expressions import LONGEST
from bot.workflows.jobs import legs_of, load
from bot.workflows.values import scalars
from tests.init.test_init import WORKFLOW, make
from tests.standin.expressions import expand, truthy

PIN = "@" + "a" * 40
CI = ".github/workflows/ci.yml"
FILES = {
    CI: f"""
on: [push, pull_request]
env: {{TZ: UTC, DEPLOY_KEY: "${{{{ secrets.DEPLOY_KEY }}}}"}}
jobs:
  lint:
    runs-on: ubuntu-latest
    steps: [{{run: tox -e lint}}]
  db:
    strategy: {{matrix: {{engine: [postgres, mysql]}}}}
    uses: $/.github/workflows/suite.yml
    with: {{engine: "${{{{ matrix.engine }}}}"}}
    secrets: inherit
  gpu:
    runs-on: {{group: big, labels: [gpu]}}
    steps:
      - uses: actions/checkout{PIN}
      - run: make check
""",
    ".github/workflows/suite.yml": f"""
on: {{workflow_call: {{inputs: {{engine: {{type: string}}, python: {{default: "3.12"}}}}}}}}
jobs:
  test:
    runs-on: ubuntu-latest
    container:
      image: shop/ci:1
      credentials: {{username: shop, password: "${{{{ secrets.REGISTRY }}}}"}}
    services: {{db: {{image: "${{{{ inputs.engine }}}}:16", ports: [22:22]}}}}
    defaults: {{run: {{working-directory: server}}}}
    steps:
      - uses: actions/checkout{PIN}
        with: {{submodules: true, token: "${{{{ secrets.PAT }}}}"}}
      - uses: ./.github/actions/env
        with: {{version: "${{{{ inputs['python'] }}}}"}}
      - name: Fetch licence
        run: curl -H "${{{{ secrets.LICENCE }}}}" localhost
      - run: |
          export A=1
          uv run --group tox tox -e $(echo "$A" | tr A-Z a-z)
        timeout-minutes: 5
      - run: ./deploy.sh
""",
    ".github/actions/env/action.yml": f"""
name: env
description: Installs Python
inputs: {{version: {{description: Python's}}}}
runs: {{using: composite, steps: [{{uses: "actions/cache{PIN}", with: {{path: a, key: a}}}}]}}
""",
}
CHECKOUT = {"uses": "actions/checkout@v4"}


def copied(files=FILES, evidence=None):
    return copy_ci(files, lambda path: files[path].encode() if path in files else None, evidence)


def ci(*steps, on="push", others=None, **job):
    """The files of a repository with the job `unit`, which checks out and then takes `steps`."""
    own = [{"run": step} if isinstance(step, str) else step for step in steps]
    unit = {"runs-on": "ubuntu-latest", "steps": [CHECKOUT, *own], **job}
    return {CI: json.dumps({"on": on, "jobs": {**(others or {}), "unit": unit}})}


def written(files, **options):
    return load("", text_of(copied(files), **options).encode())["jobs"]


def said(files):
    return "\n".join(account_of(copied(files), has_command=False))


def started(jobs, name):
    """The matrix values of each job that a rerun for the CI job `name` starts."""
    contexts = {"inputs": {"job": name}}
    wanted = (job for job in jobs.values() if truthy(expand(job["if"], contexts)))
    return [expand(job["strategy"]["matrix"]["include"], contexts)[0] for job in wanted]


def test_a_job_is_copied_unchanged_up_to_its_test_step():
    job = written(FILES)["ci-db-test"]

    [values] = started(written(FILES), "ci / db (mysql) / test")
    assert expand(job["services"], {"matrix": values}) == {
        "db": {"image": "mysql:16", "ports": ["22:22"]}
    }
    assert (job["container"], job["defaults"]) == (
        {"image": "shop/ci:1"},
        {"run": {"working-directory": "server"}},
    )
    checkout, action, *_, arm, test, perform, _ = job["steps"]
    assert checkout["with"] == {
        "submodules": True,
        "persist-credentials": False,
        "ref": "${{ inputs.commit }}",
    }
    assert action == {"uses": "./.github/actions/env", "with": {"version": "3.12"}}
    assert test["run"] == 'export A=1\nuv run --group tox tox -e $(echo "$A" | tr A-Z a-z)\n'
    assert test["continue-on-error"] and "timeout-minutes" not in test
    assert (arm["shell"], perform["shell"]) == ("sh", "sh")


def test_init_accounts_for_everything_and_the_linters_accept_what_it_wrote(cli, tmp_path):
    make(tmp_path, FILES)

    lines = cli("init").stdout.splitlines()

    for part in ("DEPLOY_KEY", '"./deploy.sh"', "token"):
        assert any(part in line for line in lines if "Left out" in line)
    for part in ("credentials", '"Fetch licence"'):
        assert any(part in line for line in lines if "CHECK" in line)
    assert "  ci.yml: lint" in lines
    text = (tmp_path / WORKFLOW).read_text()
    assert "secrets." not in text and load("", text.encode())["cache-mode"] == "read"
    zizmor = [f"{sys.prefix}/bin/zizmor", "--offline", "--min-severity=medium", WORKFLOW]
    actionlint = ["actionlint", "-ignore=label .gpu", "-ignore=cache-mode", WORKFLOW]
    for linter in [zizmor] + [actionlint] * bool(shutil.which("actionlint")):
        done = subprocess.run(linter, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", ["ci / lint", "ci / db (oracle) / test", "other / gpu"])
def test_no_job_stands_in_for_another(name):
    assert started(written(FILES), name) == []


def test_a_test_that_ci_has_not_run_gets_the_main_job():
    [values] = started(written(FILES), "")
    assert values["flakybot-job"] == "ci / db (postgres) / test"


@pytest.mark.parametrize("seed", range(3))
def test_every_leg_of_any_matrix_starts_one_job_with_its_own_values(seed):
    draw = random.Random(seed)
    texts = ["it's", "a}}b", '"q"', "é", "back\\slash", "x" * 20, "3.10", "on"]
    widths = [(2, 3), (4, 2), (8, 8, 4)][seed]
    matrix = {f"axis{n}": draw.sample(texts, width) for n, width in enumerate(widths)}
    files = ci("pytest", strategy={"matrix": matrix})

    text = text_of(copied(files))

    jobs, legs = load("", text.encode())["jobs"], legs_of(CI, lambda path: files[path].encode())
    assert max(len(str(value)) for value in scalars(jobs)) < LONGEST
    assert (len(jobs) > 1) == (len(legs) == 256)
    for leg in [legs[-1], *draw.sample(legs, 5)]:
        name = f"ci / {leg.names[0]}"
        assert started(jobs, name) == [{"flakybot-job": name, **leg.matrix}]


def test_legs_that_share_a_name_are_told_apart_by_their_labels_or_refused():
    by_label = {"runs-on": "${{ matrix.os }}", "strategy": {"matrix": {"os": ["a", "b"], "v": [1]}}}
    files = ci("pytest", name="v${{ matrix.v }}", **by_label)
    assert started(written(files), "ci / v1 [b]")[0]["os"] == "b"
    assert "CHECK: several of its legs" in said(
        ci("pytest", name="v${{ matrix.v }}", strategy=by_label["strategy"])
    )


def test_a_shard_keeps_its_place_in_the_matrix():
    script = "jest --shard ${{ strategy.job-index }}/${{ strategy.job-total }}"
    jobs = written(ci(script, strategy={"matrix": {"part": ["a", "b", "c"]}}))
    [values] = started(jobs, "ci / unit (b)")
    assert expand(jobs["ci-unit"]["steps"][-3]["run"], {"matrix": values}) == "jest --shard 1/3"


def test_each_test_step_keeps_its_own_shell_and_variables():
    steps = [
        {"run": "$env:A = 1\n.\\venv\\Scripts\\pytest"},
        {"run": "npm run build"},
        {"run": "npm run test-browser", "env": "${{ matrix.vars }}"},
    ]
    defaults = {"run": {"shell": "${{ matrix.shell }}"}}
    job = written(ci(*steps, defaults=defaults, **{"runs-on": "windows-latest"}))["ci-unit"]

    first, build, last = job["steps"][-5:-2]
    assert [step["run"] for step in (first, build, last)] == [step["run"] for step in steps]
    assert "shell" not in first and last["env"] == "${{ matrix.vars }}"
    assert job["defaults"] == defaults


def test_tests_are_found_in_a_group_of_steps_and_in_an_action():
    group = {"parallel": [{"run": "npm ci"}, {"run": "fetch ${{ secrets.KEY }}"}, {"uses": "$/t"}]}
    action = {"t/action.yml": "runs: {using: composite, steps: [{run: go test ./...}]}"}

    [job] = copied(ci(group) | action).jobs

    assert job.copy.set_up[1:] == [{"run": "npm ci"}]
    assert [step["uses"] for step in job.copy.tests] == ["$/t"]
    assert '"fetch ${{ secrets.KEY }}" needs the secret KEY' in job.copy.remarks.to_check[0]


@pytest.mark.parametrize(
    ("repository", "is_own"),
    [
        ("${{ github.event.pull_request.head.repo.full_name || github.repository }}", True),
        ("${{ github.repository_owner }}/fixtures", False),
        ("${{ format('{0}-data', github.repository) }}", False),
    ],
)
def test_only_this_repository_is_checked_out_at_the_commit(repository, is_own):
    second = CHECKOUT | {"with": {"repository": repository, "path": "data"}}
    given = written(ci(second, "pytest"))["ci-unit"]["steps"][1]["with"]
    assert ("ref" in given, "repository" in given) == (is_own, not is_own)


@pytest.mark.parametrize(
    ("job", "reads"),
    [
        ({"container": "ghcr.io/acme/ci"}, True),
        ({"container": "acme/ci", "permissions": {"packages": "write", "issues": "write"}}, True),
        ({"container": "python:3.12"}, False),
    ],
)
def test_a_private_image_can_be_pulled(job, reads):
    wanted = {"contents": "read", "packages": "read"} if reads else None
    assert written(ci("pytest", **job))["ci-unit"].get("permissions") == wanted


@pytest.mark.parametrize("output", ["steps.touched.outputs.code", "needs.changes.outputs.code"])
def test_a_filter_on_changed_files_is_lifted_from_the_set_up_too(output):
    touched = {"id": "touched", "uses": "dorny/paths-filter@v3"}
    when = {"if": f"{output} == 'true' && runner.os == 'Linux'"}
    steps = [touched, {"run": "npm ci", **when}, {"run": "npm test", **when}]
    files = ci(*steps, others={"changes": {"steps": [touched]}}, needs="changes")

    [job] = copied(files).jobs

    assert [step["if"] for step in (*job.copy.set_up[1:], *job.copy.tests)] == [
        "${{ runner.os == 'Linux' }}"
    ] * 2
    assert not job.copy.needs and not job.copy.remarks.to_check


def test_a_job_is_copied_as_the_event_on_which_it_runs_its_tests():
    steps = [
        {"run": "./warm-cache", "if": "github.event_name == 'push'"},
        {"run": "pytest --base ${{ github.base_ref }}", "if": "github.event_name != 'push'"},
    ]
    [job] = copied(ci(*steps, on=["push", "pull_request"])).jobs
    assert [step.get("run") for step in (*job.copy.set_up[1:], *job.copy.tests)] == [
        "pytest --base ${{ github.ref_name }}"
    ]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (ci("docker compose run app pytest"), "cannot reach the tests"),
        (ci("docker run acme/ci", name="Tests"), "cannot reach the tests"),
        (ci("$TOOL test", env={"TOOL": "cross"}), "cannot reach the tests"),
        (ci({"uses": "pypa/cibuildwheel@v3"}, name="tests"), "cannot reach the tests"),
        (
            ci(
                {
                    "uses": "a/lock/restore@v1",
                    "with": {"cache-key": "${{ needs.lock.outputs.key }}"},
                },
                "pytest",
                others={"lock": {"steps": [{"run": "true"}]}},
                needs="lock",
            ),
            "a rerun saves no cache",
        ),
        (ci({"uses": "actions/download-artifact@v4"}, "pytest"), "needs an artifact"),
        (ci({"uses": "a/harden-runner@v2", "with": {"egress-policy": "block"}}, "pytest"), "PyPI"),
        (ci("docker push acme/ci", "pytest"), "pushes"),
        (ci("pytest ${{ toJSON(inputs) }}"), "uses `inputs`"),
        (
            ci("pytest", others={"tests": {"uses": "a/b/.github/workflows/c.yml@v1"}}),
            "it calls a/b",
        ),
        (ci({"uses": "./a"}) | {"a/action.yml": "runs: {steps: [{uses: ./a}]}"}, "uses itself"),
        (ci("pytest ${{ needs.unit.outputs.a }}", needs="unit"), "needs itself"),
        (
            {
                CI: "a0: &a0 [x]\n"
                + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
            },
            "counting its aliases",
        ),
    ],
)
def test_what_cannot_be_copied_asks_for_a_hand(files, words):
    assert any(words in line for line in said(files).splitlines() if "CHECK" in line)


def test_actions_and_inputs_that_multiply_are_refused():
    wide = {
        f"a{n}/action.yml": json.dumps({"runs": {"steps": [{"uses": f"./a{n + 1}"}] * 50}})
        for n in range(12)
    }
    assert "or 10 levels" in said(ci({"uses": "./a0"}) | wide)
    call = (
        "on: {push: , workflow_call: {inputs: {a: {}}}}\njobs: {a: {uses: ./%d, with: {a: '%s'}}}"
    )
    chain = {str(n): call % (n + 1, "${{ inputs.a }}${{ vars.b }}" * 50) for n in range(8)}
    last = {"8": "jobs: {a: {steps: [{run: 'pytest ${{ inputs.a }}'}]}}"}
    assert "more than 21,000 characters" in said({CI: chain["0"], **chain, **last})


def test_rerun_command_takes_the_place_of_a_plain_runner():
    test = {"run": "bundle exec rspec", "env": {"DB": "pg"}, "working-directory": "api"}
    *steps, perform, _ = written(ci(test), has_command=True)["ci-unit"]["steps"]
    assert (perform["env"]["DB"], perform["working-directory"]) == ("pg", "api")
    assert steps[-1]["name"] == "Install flakybot"


@pytest.mark.parametrize(
    ("old", "new", "jobs"),
    [
        ("mysql]", "mysql, sqlite]", ["ci.yml: db / test"]),
        ("TZ: UTC", "TZ: CET", ["ci.yml: gpu"]),
        ("tox -e lint", "pytest", ["ci.yml: lint"]),
        ("./deploy.sh", "./publish.sh", []),
        (PIN, "@v9", []),
    ],
)
def test_drift_is_a_change_that_bears_on_a_test(old, new, jobs):
    changed = {path: text.replace(old, new) for path, text in FILES.items()}
    assert stamps.drifted(text_of(copied()), copied(changed)) == jobs


def test_update_keeps_your_steps_your_jobs_and_a_copy_of_any_other_edit(cli, tmp_path):
    make(tmp_path, FILES)
    cli("init", "--job", "ci.yml: lint")
    file, old = tmp_path / WORKFLOW, tmp_path / f"{WORKFLOW}.old"
    assert cli("init", "--update").stdout.count("is up to date") == 2 and not old.exists()
    place = "      - name: Fetch flakybot"
    own = "      - {name: YOURS seed the database, run: ./seed}\n"
    file.write_text(edited := file.read_text().replace(place, own + place, 1))
    make(tmp_path, {CI: FILES[CI].replace("make check", "make check CUDA=1")})

    cli("init", "--update")

    assert all(part in file.read_text() for part in ("./seed", "CUDA=1", "tox -e lint"))
    assert old.read_text() == edited
    assert "there is no job 'ci.yml: lnt'" in cli("init", "--job", "ci.yml: lnt").stderr


@pytest.mark.parametrize(
    ("remote", "is_old"), [("git@git.acme.test:a/b.git", True), ("https://github.com/a/b", False)]
)
def test_enterprise_server_gets_what_works_there(cli, tmp_path, remote, is_old):
    cache = {"uses": "actions/cache@v4", "with": {"path": "a", "key": "a"}}
    make(tmp_path, ci(cache, {"uses": "acme/setup-cached-tool@v2"}, "pytest"))
    subprocess.run(
        f"git init -q && git remote add origin {remote}", shell=True, cwd=tmp_path, check=True
    )

    printed = cli("init").stdout

    text = (tmp_path / WORKFLOW).read_text()
    differences = [
        "upload-artifact@c24449f" in text,
        "overwrite" not in text,
        "cache-mode" not in text,
        "actions/cache/restore@v4" in text,
        '"acme/setup-cached-tool" saves no cache' in printed,
        "upload-artifact@v3" in printed,
    ]
    assert differences == [is_old] * 6
    assert stamps.drifted(text, copied({CI: (tmp_path / CI).read_text()})) == []


@pytest.mark.parametrize(
    "script",
    [
        "cd a && python -X dev -m coverage run -m pytest \\\n  -q",
        "xvfb-run -a poetry run pytest | tee log",
        "CGO_ENABLED=1 go test -race ./...",
        "./gradlew -PtestJdk=${{ matrix.jdk }} check",
        "mvn -B install",
        "mvn --errors -Dstrict=all",
        "pnpm --filter web test:unit",
        "coverage run --source shop runtests.py",
        "pixi run -e stable test-fast",
        "tox run -f unit",
        "nox",
        "make SKIP_LINT=1",
        "scripts/test",
    ],
)
def test_a_script_that_may_run_tests(script):
    assert sightings({"run": script})


@pytest.mark.parametrize(
    "script",
    [
        "pip install pytest\npytest --version",
        "echo pytest\nnpm ci\nnpm run test:types\nmvn package -DskipTests",
        "tox run -f lint",
        "# pytest\ncoverage xml",
        "cargo check --all-targets",
        "cargo +nightly clippy -p shop-test --features test-util",
        "test -f a.py",
        "uv run " + "-a b " * 3000,
    ],
)
def test_a_script_that_runs_none(script):
    assert not sightings({"run": script})


@pytest.mark.parametrize(
    "step", [CHECKOUT | {"name": "Get the test images"}, {"run": "docker run -d postgres"}]
)
def test_set_up_for_tests_is_no_test_step(step):
    assert not sightings(step, "test")
