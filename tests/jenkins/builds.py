"""Builds, and what Jenkins exports of them."""

from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby, zip_longest
from urllib.parse import quote
from xml.etree import ElementTree

NODES = "org.jenkinsci.plugins.workflow.cps.nodes."
NOTE = "\x1b[8mha:////4O1aTzq0AAAAlh+LCAAAAAAAAP9b==\x1b[0m"  # an annotation, as it is stored


@dataclass
class Stage:
    name: str
    log: str = ""  # of its `sh` step
    junit: str = ""  # what its `junit` step read
    node: str = "agent-1"
    parallel: bool = False  # neighbours that say so run side by side
    failed: bool = False
    aborted: bool = False
    tries: tuple[str, ...] = ()  # the logs of failed tries before `log`, in a `retry` block


@dataclass
class Build:
    job: object
    number: int
    started: datetime
    commit: str = ""
    merge: tuple[str, str] | None = None  # the base, and the commit that the merge produced
    ref: str = "refs/remotes/origin/main"
    stages: list[Stage] = field(default_factory=list)
    result: str | None = "SUCCESS"  # None while it runs
    cause: str = "Branch indexing"
    parameters: dict = field(default_factory=dict)
    artifacts: dict = field(default_factory=dict)
    epilogue: str = ""  # the console's last words

    @property
    def url(self):
        return f"{self.job.url}{self.number}/"

    @property
    def display_url(self):
        return f"{self.url}display/redirect"

    @property
    def blue_url(self):
        names = self.job.names[:-1] if self.job.is_branch else self.job.names
        pipeline, last = quote("/".join(names), safe=""), self.job.names[-1]
        root = self.job.server.url
        return f"{root}blue/organizations/jenkins/{pipeline}/detail/{last}/{self.number}/pipeline"

    def facts(self):
        actions = [
            {"_class": "hudson.model.CauseAction", "causes": [{"shortDescription": self.cause}]}
        ]
        actions += [parameters_action(self.parameters), {}, None]
        if self.commit:
            built = {
                "SHA1": self.merge[1] if self.merge else self.commit,
                "branch": [{"name": self.ref}],
            }
            actions += [{"_class": "hudson.plugins.git.util.BuildData", "lastBuiltRevision": built}]
        if self.commit and self.job.is_branch:
            key = "pullHash" if self.job.names[-1].startswith("PR-") else "hash"
            actions += [
                {"_class": "jenkins.scm.api.SCMRevisionAction", "revision": {key: self.commit}}
            ]
        if self.job.freestyle:
            own = {"_class": "hudson.model.FreeStyleBuild", "builtOn": self.stages[0].node}
        else:
            own = {"_class": "org.jenkinsci.plugins.workflow.job.WorkflowRun"}
            actions += [{"nodes": Graph(self.stages).nodes}]
        return own | {
            "number": self.number,
            "building": self.result is None,
            "result": self.result,
            "timestamp": int(self.started.timestamp() * 1000),
            "duration": 0 if self.result is None else 60_000,
            "actions": actions,
            "artifacts": [{"relativePath": path} for path in self.artifacts],
        }

    def console(self):
        lines = [self.cause]
        if self.merge:
            base, merged = self.merge
            lines += [
                f"Merging remotes/origin/main commit {base} into PR head commit {self.commit}"
            ]
            lines += [f"Merge succeeded, producing {merged}"]
        for parallel, group in groupby(self.stages, lambda stage: stage.parallel):
            logs = [stage.log.splitlines() for stage in group]
            rows = zip_longest(*logs) if parallel else logs
            lines += [line for row in rows for line in row if line is not None]
        return "\n".join([*lines, self.epilogue, f"Finished: {self.result}\n"])

    def step_log(self, node):
        text = Graph(self.stages).logs.get(node)
        return text and text.replace("\n", "\r\n")

    def test_report(self):
        suites = [
            suite(element, [] if self.job.freestyle else [stage.name, *["Tests"] * stage.parallel])
            for stage in self.stages
            if stage.junit
            for element in ElementTree.fromstring(stage.junit).iter("testsuite")
        ]
        return {"_class": "hudson.tasks.junit.TestResult", "suites": suites} if suites else None


def parameters_action(parameters):
    """A value of None is a password, which Jenkins hides."""
    hidden = {"_class": "hudson.model.PasswordParameterValue"}
    values = [
        {"name": name} | (hidden if value is None else {"value": value})
        for name, value in parameters.items()
    ]
    return {"_class": "hudson.model.ParametersAction", "parameters": values}


def suite(element, blocks):
    output = {"stdout": element.findtext("system-out"), "stderr": element.findtext("system-err")}
    cases = []
    for case in element.iter("testcase"):
        fault = next((child for child in case if child.tag in ("failure", "error")), None)
        skipped = case.find("skipped") is not None
        cases.append(
            {
                "className": case.get("classname") or element.get("name"),
                "name": case.get("name"),
                "duration": float(case.get("time", 0)),
                "status": "SKIPPED" if skipped else "PASSED" if fault is None else "REGRESSION",
                "errorDetails": None if fault is None else fault.get("message"),
                "errorStackTrace": None if fault is None else fault.text,
                "stdout": case.findtext("system-out") or output["stdout"],
                "stderr": case.findtext("system-err") or output["stderr"],
            }
        )
    return {"name": element.get("name"), "enclosingBlockNames": blocks, "cases": cases, **output}


class Graph:
    """The flow graph of a declarative pipeline. A step with a body is two nested blocks."""

    def __init__(self, stages):
        start = "org.jenkinsci.plugins.workflow.graph.FlowStartNode"
        self.nodes = [
            {"_class": start, "id": "2", "parents": [], "displayName": "Start of Pipeline"}
        ]
        self.logs = {}
        for parallel, group in groupby(stages, lambda stage: stage.parallel):
            if parallel:
                self.side_by_side(group)
            else:
                for stage in group:
                    self.stage(stage)

    def add(self, kind, name, parents=None, log=None, colour="blue"):
        node = {"_class": f"{NODES}Step{kind}Node", "id": str(len(self.nodes) + 2)}
        parents = parents or [self.nodes[-1]["id"]]
        self.nodes.append(node | {"displayName": name, "parents": parents, "iconColor": colour})
        self.logs[node["id"]] = log
        return node["id"]

    def side_by_side(self, stages):
        self.add("Start", "Stage : Start")
        self.add("Start", "Tests")
        fork, ends = self.add("Start", "Execute in parallel : Start"), []
        for stage in stages:
            self.add("Start", f"Branch: {stage.name}", [fork])
            self.stage(stage)
            ends.append(self.add("End", "Execute in parallel : Body : End"))
        self.add("End", "Execute in parallel : End", ends)
        self.close("Stage")

    def stage(self, stage):
        self.add("Start", "Stage : Start")
        self.add("Start", stage.name)
        self.add(
            "Start", "Allocate node : Start", log=f"Running on {NOTE}{stage.node} in /ws/job\n"
        )
        self.add("Start", "Allocate node : Body : Start")
        colour = "aborted" if stage.aborted else "red" if stage.failed else "blue"
        if stage.tries:
            self.retry([*((log, "red") for log in stage.tries), (stage.log, colour)])
        else:
            self.add("Atom", "Shell Script", log=stage.log, colour=colour)
        if stage.junit:
            self.add("Atom", "Archive JUnit-formatted test results", log="Recording test results\n")
        self.close("Allocate node")
        self.close("Stage")

    def retry(self, tries):
        step = "Retry the body up to N times"
        self.add("Start", f"{step} : Start")
        for log, colour in tries:
            self.add("Start", f"{step} : Body : Start")
            self.add("Atom", "Shell Script", log=log, colour=colour)
            self.add("End", f"{step} : Body : End")
        self.add("End", f"{step} : End")

    def close(self, step):
        self.add("End", f"{step} : Body : End")
        self.add("End", f"{step} : End")
