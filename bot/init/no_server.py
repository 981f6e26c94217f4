"""Fill in the workflow that runs `flakybot sync`, and have the rerun workflow wake it."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

from bot.config.repository import Config
from bot.errors import BadInput
from bot.init.ci_jobs import FOLDER, CopiedCi
from bot.init.files import with_source
from bot.init.job_values import ci_events
from bot.model import sync_workflow
from bot.shipped import shipped
from bot.workflows.expressions import as_text
from bot.workflows.jobs import Read, load
from bot.workflows.values import mapping

WAKE_JOB = "wake-flakybot"
WRITES_CHECKS = "checks: write"

_AFTER_CI = "  workflow_run:\n    workflows: []\n    types: [completed]\n"
_FETCH_WHEEL = re.compile(r"      - name: Fetch flakybot from.*?\n\n", re.DOTALL)
_WAKE = """
  # GitHub starts no workflow when a run ends that GITHUB_TOKEN started, so this job does.
  # It runs none of the project's code, and the jobs that do cannot see its token.
  {job}:
    name: wake flakybot
    needs: {needs}
    if: ${{{{ !cancelled() }}}}
    runs-on: ubuntu-latest
    permissions:
      actions: write # start {file}
    steps:
      - name: Start a sync
        continue-on-error: true
        env:
          TOKEN: ${{{{ github.token }}}}
        run: >-
          curl --silent --show-error --fail --retry 3 --header "Authorization: Bearer $TOKEN"
          --json "{{\\"ref\\": \\"$GITHUB_REF\\"}}"
          "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/workflows/{file}/dispatches"
"""


def awaited_workflows(paths: Iterable[str], read: Read, ci: CopiedCi, config: Config) -> list[str]:
    """Return the names of the workflows after which to sync.

    They are those that run tests. All of CI's count where no job is known to, and where the
    required check may wait for a job of any.
    """
    sources = [job.copy.source for job in ci.jobs]
    sources += [job.source for job in ci.skipped if job.needs_a_hand and ci.jobs]
    with_tests = {FOLDER + source.partition(":")[0] for source in sources}
    wants_all, names = bool(config.check.jobs) or not with_tests, set()
    for path in set(paths) - {sync_workflow.PATH}:
        with suppress(BadInput):
            workflow = load(path, read(path) or b"")
            if path in with_tests or (wants_all and ci_events(workflow)):
                names.add(as_text(workflow.get("name")) or path)
    return sorted(names)


def workflow(source: str, awaited: list[str], config: Config, today: date) -> str:
    """Return the workflow's text. `source` is an address, or the path of a wheel in the project."""
    text = shipped(sync_workflow.FILE).read_text(encoding="utf-8")
    # GitHub reads each name as a pattern.
    names = json.dumps(
        [re.sub(r"[\\*?+\[\]!]", r"\\\g<0>", name) for name in awaited], ensure_ascii=False
    )
    text = text.replace(_AFTER_CI, _AFTER_CI.replace("[]", names) if awaited else "")
    text = text.replace('NEWER: ""', f'NEWER: "{today}T00:00:00Z"')
    if config.check.jobs:
        text = re.sub(r"checks: read( #.*)?", f"{WRITES_CHECKS} # post the required check", text)
    if "://" in source:
        return with_source(_FETCH_WHEEL.sub("", text), f"flakybot @ {source}")
    return with_source(text, source)


def with_wake_job(rerun_workflow: str) -> str:
    jobs = mapping(load("the rerun workflow", rerun_workflow.encode()).get("jobs"))
    needs = json.dumps(list(jobs))
    return rerun_workflow + _WAKE.format(job=WAKE_JOB, needs=needs, file=sync_workflow.FILE)
