"""Start Jenkins builds for retries and trials, find them again, and fetch their answers.

Trials, such as reruns and probes, run in the job of deploy/Jenkinsfile.
"""

import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from bot.ci.jenkins.addresses import BuildPath
from bot.ci.jenkins.builds import RECENT_BUILDS, of_actions, parameters_of, read_build
from bot.ci.jenkins.server import Jenkins, Missing, Refused
from bot.ci.provider import MayHaveStarted
from bot.errors import BadInput, RetryLater
from bot.model.trials import ANSWER_FILE, MAX_ANSWER, Answer, Request


class Cancelled(Refused):
    """Someone took the build out of the queue."""


def rebuild(jenkins: Jenkins, place: BuildPath) -> None:
    """Run a build again. A pipeline keeps its revision; any other job, only its parameters."""
    facts = jenkins.api(place.path, "actions[parameters[name,value]]")
    given = of_actions(facts, "parameters")
    if facts.get("_class", "").endswith("WorkflowRun"):
        if any(str(one.get("_class")).endswith("PasswordParameterValue") for one in given):
            raise Refused("Jenkins does not replay a build that has a password parameter")
        path, form = f"{place.path}replay/rebuild", None
    else:
        path = place.job.path + ("buildWithParameters" if given else "build")
        # Jenkins hides a password's value. Left out, it takes its default.
        form = {p["name"]: _as_typed(p["value"]) for p in given if p.get("value") is not None}
    try:
        jenkins.post(path, form)
    except RetryLater as error:
        raise MayHaveStarted(str(error), error.seconds) from None


def job_parameters(request: Request, labels: Sequence[str], job: str) -> dict[str, str]:
    """Build the parameters of deploy/Jenkinsfile. `labels` are the failed job's machine's."""
    return {
        "NONCE": request.nonce,
        "COMMIT": request.commit,
        "RUNS_ON": " && ".join(label for label in labels if re.fullmatch(r"[\w.+-]+", label)),
        # Jenkins expands `$NAME` and `$$` in a parameter on its way to the environment.
        "JOB": job[:1000].replace("$", "$$"),
        "SHARDS": str(request.shards),
        "REQUEST": request.to_json().replace("$", r"\u0024"),
    }


def start(jenkins: Jenkins, job: BuildPath, parameters: dict[str, str]) -> int | None:
    """Queue a build and return its queue item. After RetryLater, ask `was_started` first."""
    facts = jenkins.api(job.path, "property[parameterDefinitions[name]]")
    definitions = of_actions({"actions": facts.get("property")}, "parameterDefinitions")
    if missing := sorted(parameters.keys() - {known["name"] for known in definitions}):
        # Jenkins would drop them silently, and build with no nonce to find the build by.
        raise Refused(
            f"{jenkins.url(job)} lacks the parameters {', '.join(missing)}: "
            "build it once by hand, so that Jenkins reads them from the Jenkinsfile"
        )
    location = jenkins.post(f"{job.path}buildWithParameters", parameters)
    return int(item[1]) if (item := re.search(r"/queue/item/(\d+)", location)) else None


def was_started(jenkins: Jenkins, job: BuildPath, nonce: str) -> bool:
    """Return whether a build with this nonce is queued, is running or has run."""
    # The queue is read first: an item that leaves it meanwhile is a build by the second read.
    queue = jenkins.api("queue/", "items[actions[parameters[name,value]]]")
    return any(_carries(item, nonce) for item in queue["items"]) or bool(
        find_build(jenkins, job, nonce)
    )


def find_build(
    jenkins: Jenkins, job: BuildPath, nonce: str, item: int | None = None
) -> BuildPath | None:
    """Return the build that `start` asked for, or None while there is none yet."""
    if item is not None:
        try:
            facts = jenkins.api(
                f"queue/item/{item}/",
                "cancelled,executable[number],actions[parameters[name,value]]",
            )
        except Missing:  # Jenkins forgets an item five minutes after it left the queue
            facts = {}
        if _carries(facts, nonce):
            if facts.get("cancelled"):
                raise Cancelled(f"the build of {job} was cancelled while it waited")
            built = facts.get("executable")
            return BuildPath(job.names, built["number"]) if built else None
    tree = f"allBuilds[number,actions[parameters[name,value]]]{{0,{RECENT_BUILDS}}}"
    builds = jenkins.api(job.path, tree)["allBuilds"]
    # The first, since anyone may rebuild it with the same nonce.
    numbers = [build["number"] for build in builds if _carries(build, nonce)]
    return BuildPath(job.names, min(numbers)) if numbers else None


def fetch_answers(jenkins: Jenkins, build: BuildPath) -> tuple[list[Answer], list[str]] | None:
    """Return the shards' archived answers and any read errors, or None while the build runs."""
    if read_build(jenkins, build).building:
        return None
    answers, problems = [], []
    for artifact in jenkins.api(build.path, "artifacts[relativePath]")["artifacts"]:
        *folders, name = artifact["relativePath"].split("/")
        if name != ANSWER_FILE or ".." in folders:
            continue
        try:
            path = f"{build.path}artifact/{quote(artifact['relativePath'])}"
            with jenkins.download(path, MAX_ANSWER + 1) as file:
                answers.append(Answer.from_json(file.read()))
        except BadInput as error:
            problems.append(f"{artifact['relativePath']}: {error}")
    return answers, problems


def _carries(facts: dict[str, Any], nonce: str) -> bool:
    return parameters_of(facts).get("NONCE") == nonce


def _as_typed(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
