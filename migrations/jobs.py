"""Rewrites the queued tasks of earlier releases. `migrate_queue` applies it at every start.

Schemas 0001 to 0003 had a job for each step of today's passes. A pass finds its own work in the
database, so most of those only need to start one. The jobs that carry what GitHub or a person said
keep their arguments.
"""

from dataclasses import replace
from typing import Any

from bot.queue.tasks import Lane, Task

_LANES = {
    Lane.FETCH: "read_workflow_run read_build check_upload update_trial collect_trials "
    "update_installations recover_deliveries",
    Lane.DECIDE: "answer_comment update_repository update_pull update_check",
    Lane.PUBLISH: "publish update_source remove_double",
    Lane.BACKGROUND: "catch_up prune",
}
_LANE_OF = {job: lane for lane, jobs in _LANES.items() for job in jobs.split()}

# The old names, by the job that replaces them and takes the same arguments.
_RENAMED = {
    "read_workflow_run": "ingest",
    "read_build": "read-jenkins",
    "check_upload": "check-upload",
    "answer_comment": "obey",
    "update_check": "update-check",
    "update_trial": "run-trial reply read-probe read-fix-check read-verification",
    "update_installations": "follow-installation follow-installations look-for-installations",
    "recover_deliveries": "recover-deliveries",
}
# The old names, by the pass that finds their work.
_ABSORBED = {
    "update_repository": "review look-again look-for-relapse close-quiet file-issues describe "
    "probe settle-new-suspects settle-suspects take-old-skips tell-findings status "
    "update-pending-checks",
    "publish": "follow-issues digest",
    "catch_up": "recover-runs backfill survey",
    "prune": "forget-counted",
}
_ABOUT_A_PULL = "trust-pull note-pull link-push-runs note-edits check-fix verify-pull"
_DONE_BY_THE_UPGRADE = "tick prune-all clean-old-secrets"


def upgrade(task: Task) -> list[Task] | None:
    """Return the tasks that replace this one, or None if it is current."""
    if _LANE_OF.get(task.job) is task.lane:
        return None
    if task.job in _DONE_BY_THE_UPGRADE.split():
        return []
    args = dict(task.args)
    webhook = {"seen_as": args.pop("seen_as")} if "seen_as" in args else {}
    if (found := _replacement(task.job, args)) is None:
        return None
    job, args = found
    return [replace(task, job=job, lane=_LANE_OF[job], args=webhook | args, id=None)]


def _replacement(old: str, args: dict[str, Any]) -> tuple[str, dict[str, Any]] | None:
    for job, names in _RENAMED.items():
        if old in names.split():
            return job, args
    for job, names in _ABSORBED.items():
        if old in names.split():
            return job, {}
    if old in _ABOUT_A_PULL.split():
        return "update_pull", {"number": args["number"], "changed": True}
    match old:
        case "watch-trials" if args.get("run"):
            return "collect_trials", args
        case "watch-trials" | "recount":
            return "update_repository", {"recount": bool(args.get("late"))}
        case "follow-issue":
            return "publish", {"changed_issue": args["number"]}
        case "close-double":
            return "remove_double", {"issue": args["number"]}
        case "delete-double":
            return "remove_double", args
        case "refresh" | "tend-skips":
            reopened = args.get("reopened")
            return "update_source", {"changed": True, "files_moved": True, "reopened": reopened}
        case "prune":
            return "prune", {}
    return None
