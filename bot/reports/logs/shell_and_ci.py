"""Parse the shell's and CI system's lines in a log: steps, exit codes, crashes and timeouts."""

import re
from collections.abc import Callable

from bot.model.results import Ending
from bot.reports.excerpts import error_in
from bot.reports.failures import note_trouble
from bot.reports.kinds import ran_out_of_memory
from bot.reports.limits import MAX_VERSIONS
from bot.reports.logs.console import Line, Listener, kind_of_death, on
from bot.reports.logs.invocations import CiStep, RunnerStart
from bot.reports.logs.log import Death, Log

LAST_WORDS = 3000  # characters; a death further from the end did not end the job

_SIGNALS = (
    "Segmentation fault|Aborted|Abort trap|Bus error|Illegal instruction"
    "|Floating point exception|Trace/breakpoint trap|Killed|Terminated"
)
_EXIT_CODES = {
    124: Ending.TIMEOUT,
    **dict.fromkeys((137, 143, -9, -15), Ending.KILLED),
    **dict.fromkeys((132, 133, 134, 135, 136, 139, -4, -6, -7, -8, -11), Ending.CRASH),
    **dict.fromkeys((-1073741819, 3221225477, -1073740791, 3221226505), Ending.CRASH),  # Windows
}
_COMPLAINT = re.compile(
    r"^.*(?:\b(?:error|fatal)\b[:\]]|^E: |ERR!|What went wrong:\n.*|No space left|Could not resolve"
    r"|\w(?:Error|Exception): ).*",
    re.IGNORECASE | re.MULTILINE,
)
_PACKAGE = re.compile(r"([A-Za-z][\w.-]{0,60})-(\d[\w.+!]{0,40})")


class Machinery(Listener):
    def __init__(self, log: Log, close_consoles: Callable[[], bool]) -> None:
        self.log = log
        self.close_consoles = close_consoles  # says whether any run was still open
        self.failures_before = 0  # this step
        self.lost = ""  # a Jenkins agent that may yet come back
        self.source = ""

    def source_changed(self, source: str, is_mid_run: bool) -> None:
        """Begin a new invocation if the lines now come from another package or container."""
        if source == self.source:
            return
        self.source, starts = source, self.log.starts
        if source or not is_mid_run:  # or else the step's own last lines may tell why it died
            self.close_consoles()
            starts.end()
            starts.current = RunnerStart(starts.current.step, source=source)

    def suspect(self, ending: Ending, message: str, *, blameless: bool = False) -> None:
        """Note a sign that the process died, unless an earlier sign is better.

        The first sign is the most exact: a dump, then the shell's line, then the exit code.
        """
        death = self.log.death
        if not death or (blameless and not death.stack) or self.is_stale(death):
            self.log.death = Death(ending, message.strip(), self.log.size, blameless)

    def is_stale(self, death: Death) -> bool:
        return self.log.size - death.at > (300_000 if death.stack else 10 * LAST_WORDS)

    @on(r"Fatal Python error: .*", cue="Fatal Python error: ")
    @on(
        r"Windows fatal exception: (?:access violation|stack overflow).*", cue="ows fatal exception"
    )
    def python_crashed(self, line: Line) -> bool:
        self.log.death = Death(Ending.CRASH, line[0].strip(), self.log.size)
        return False

    @on(r"\+{5} Timeout \+{5}", cue="+++++ Timeout +++++")
    def python_timed_out(self, line: Line) -> bool:
        self.suspect(Ending.TIMEOUT, "Timeout from pytest-timeout")
        return False

    @on(r"Timeout \(\d+:\d\d:\d\d(?:\.\d+)?\)!$", cue="Timeout (")
    def python_hangs(self, line: Line) -> bool:
        self.suspect(Ending.TIMEOUT, line[0])
        if self.log.death:
            self.log.death.stack = ""
        return False

    @on(r"Current thread 0x|~+ Stack of MainThread")
    def stack_begins(self, line: Line) -> bool:
        if self.log.death:
            self.log.death.stack = ""
        return False

    @on(rf": line \d+: +\d+ (?P<signal>{_SIGNALS})", cue=": line ")
    @on(rf"(?P<signal>{_SIGNALS})(?:: \d+)?(?: +\(core dumped\))? *$")
    @on(rf"(?P<signal>{_SIGNALS}) +\(core dumped\)", cue="(core dumped)")
    @on(rf"g?make(?:\[\d+\])?: \*\*\* .* (?P<signal>{_SIGNALS})")
    def shell_saw_signal(self, line: Line) -> bool:
        is_kill = line["signal"] in ("Killed", "Terminated")
        self.suspect(Ending.KILLED if is_kill else Ending.CRASH, line["signal"])
        return False

    @on(r"(?:##\[error\])?The (?:job|action) .*(?:has timed out|exceeded the maximum execution).*")
    @on(r"Cancelling nested steps due to timeout|Build timed out \(after .*")
    @on(r"Timeout has been exceeded|The build .{0,200} has been running for more than .*")
    def job_timed_out(self, line: Line) -> bool:
        message = line[0].removeprefix("##[error]")
        if self.lost:
            self.suspect(Ending.KILLED, self.lost, blameless=True)
        elif not (self.log.death and self.log.death.stack):
            self.log.death = Death(Ending.TIMEOUT, message, self.log.size)
        self.step_failed(message)
        return True

    @on(r"(?:##\[error\])?The (?:[\w-]+ )?runner.*(?:lost communication with|shutdown signal).*")
    @on(r"(?:Agent|Slave) went offline during the build|ERROR: Connection was broken.*")
    @on(r"FATAL: command execution failed|org\.jenkinsci\.[\w.]+AgentOfflineException.*")
    @on(r"(?:##\[error\])?(?:Unhandled exception\. )?System\.IO\.IOException: No space left.*")
    @on(r"##\[error\]The operation was canceled\.|Aborted by .*")
    def machine_lost(self, line: Line) -> bool:
        message = line[0].removeprefix("##[error]")
        self.suspect(Ending.KILLED, message, blameless=True)
        self.step_failed(message)
        return True

    @on(r"Cannot contact \S+: .*Exception.*")
    @on(r"^[\w.-]++ was marked offline: .*", cue=" was marked offline: ")
    def agent_lost(self, line: Line) -> bool:
        self.lost = line[0]
        self.suspect(Ending.KILLED, line[0], blameless=True)
        return False

    @on(r"(?:##\[error\]|Error: )(?P<words>Process completed with exit code (?P<code>-?\d{1,12}))")
    @on(r"##\[error\](?P<words>The process .* failed with exit code (?P<code>-?\d{1,12}))")
    @on(r"ERROR: (?P<words>script returned exit code (?P<code>-?\d{1,12}))")
    @on(r"(?P<words>Process exited with code (?P<code>-?[1-9]\d{0,11}))")
    def command_failed(self, line: Line) -> bool:
        if ending := _EXIT_CODES.get(int(line["code"])):
            self.suspect(ending, line["words"])
        self.step_failed(line["words"])
        return True

    @on(r"^(?P<words>\S++ exited with code (?P<code>\d{3}))$", cue=" exited with code ")
    def container_exited(self, line: Line) -> bool:
        """Note a container's crash, kill or timeout from its exit code.

        Compose stops the other containers too, and they say so outside any source.
        """
        if self.source and (ending := _EXIT_CODES.get(int(line["code"]))):
            self.suspect(ending, line["words"])
        return False

    @on(r"Finished: (?:FAILURE|ABORTED)$|Build step '.*' marked build as failure")
    def build_failed(self, line: Line) -> bool:
        self.failures_before = 0
        self.step_failed(line[0])
        return True

    @on(r"##\[error\](?P<words>.+)")
    def action_failed(self, line: Line) -> bool:
        """Keep an error line as output only: problem matchers print them in passing steps too."""
        self.log.write(f"\nerror: {line['words']}")
        return True

    @on(r"##\[group\]Run (?P<command>.*)|Post job cleanup\.|Finished: SUCCESS$")
    def step_began(self, line: Line) -> bool:
        self.close_consoles()
        self.log.starts.end()
        self.log.starts.current = RunnerStart(CiStep(line["command"] or ""), source=self.source)
        self.log.death = None
        self.log.listen()
        self.failures_before = self.log.failures
        return True

    @on(r"##\[endgroup\]")
    def header_ended(self, line: Line) -> bool:
        step = self.log.starts.current.step
        if step.command and not step.header:
            step.header = self.log.sink.text()[:LAST_WORDS] or "\n"
        return False

    @on(r"nox > Running session (?P<session>.+)")
    @on(r"^(?P<session>[\w.-]{1,100})(?: run-test)?: commands\[\d+\]", cue=": commands[")
    def session_began(self, line: Line) -> bool:
        starts = self.log.starts
        if not self.log.in_test and line["session"] != starts.current.session:
            self.close_consoles()
            starts.end()
            starts.current = RunnerStart(starts.current.step, line["session"], self.source)
        return False

    @on(r"(?:##\[warning\]|Warning: )?(?:Attempt \d+(?:/\d+| of \d+)? failed|Retrying\b)")
    def retry_announced(self, line: Line) -> bool:
        start = self.log.starts.current
        start.announced |= not (self.log.in_test or start.interpreter)
        return False

    @on(r"Successfully installed (?P<packages>.*)")
    def installed(self, line: Line) -> bool:
        versions = self.log.report.versions
        for package in line["packages"].split():
            if (found := _PACKAGE.fullmatch(package)) and len(versions) < MAX_VERSIONS:
                versions[found[1].lower().replace("_", "-")] = found[2]
        return False

    def step_failed(self, words: str) -> None:
        log = self.log
        log.starts.current.step.failed = True
        text = log.sink.text()[-LAST_WORDS * 2 :]
        death = log.death = log.death if log.death and not self.is_stale(log.death) else None
        log.death = death or Death(Ending.CRASH, words, log.size)
        if not self.close_consoles():
            if death:
                self.died_outside_tests(death, text)
            elif log.failures == self.failures_before and not log.report.died_in:
                note_trouble(log.report, f"{_cause_in(text)}\n{words}")
        log.death = None
        log.listen()

    def died_outside_tests(self, death: Death, text: str) -> None:
        report = self.log.report
        if report.ending is not Ending.FINISHED:
            return  # one death is reported several times over
        self.log.died(death.ending)
        if ran_out_of_memory(text):
            note_trouble(report, f"{death.message}: out of memory")
        else:
            note_trouble(report, death.message, kind_of_death(death))

    def close(self) -> None:
        death, text = self.log.death, self.log.sink.text()[-LAST_WORDS:]
        if death and self.is_stale(death):
            death = self.log.death = None
        if not self.close_consoles() and death:
            # Scripts end their own background processes.
            is_last = death.stack or self.log.size - death.at < LAST_WORDS
            if is_last and death.message != "Terminated":
                self.died_outside_tests(death, text)


def _cause_in(text: str) -> str:
    lines = [line[:300] for line in text.split("\n")[1:] if line.strip()][-60:]
    text = "\n".join(lines)
    return error_in(text) or "\n".join(_COMPLAINT.findall(text)[:4] or lines[-3:])
