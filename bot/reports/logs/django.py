"""Parse Django test output in a CI log, telling it apart from plain unittest output."""

from bot.model.results import Result
from bot.reports.logs.console import Line, on
from bot.reports.logs.log import Log
from bot.reports.logs.regrtest import Regrtest


class Django(Regrtest):
    """The unittest parser, extended to recognise Django's runner.

    Django counts its tests on standard output, which a pipe may hold back until the run ends.
    """

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self.first = 0  # where the results of the present run begin
        self.was_counted = False  # Django's count came before the present run
        self.last_count = ""  # unittest's, while Django's may still follow it
        self.last_results: list[Result] = []

    @on(r"(?:Creating|Using existing) test database for alias '")
    def database_made(self, line: Line) -> bool:
        self.framework = "django"
        return False

    @on(r"Found (?P<count>\d{1,9}) test\(s\)\.$")
    def tests_found(self, line: Line) -> bool:
        if line["count"] == self.last_count:
            for result in self.last_results:
                result.framework = "django" if result.framework == "unittest" else result.framework
        else:
            self.framework, self.was_counted = "django", True
        self.last_count = ""
        return False

    @on(r"Ran (?P<count>\d{1,9}) tests? in ")
    def tests_ran(self, line: Line) -> bool:
        self.last_count = "" if self.was_counted else line["count"]
        return False

    def sum_up(self) -> None:
        self.last_results = self.log.results[self.first :]
        super().sum_up()
        self.forget_run()

    def close(self) -> None:
        super().close()
        self.last_count = ""
        self.forget_run()

    def forget_run(self) -> None:
        self.first, self.was_counted = len(self.log.results), False
        self.framework = "unittest" if self.framework == "django" else self.framework
