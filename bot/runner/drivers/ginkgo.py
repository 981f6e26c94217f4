"""Find and rerun one spec of a Ginkgo suite (Go), in version 1 or 2.

Each run gets its own process, since Ginkgo refuses to run twice in one.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from bot.markers.tree import WorkingTree
from bot.model.reproduce_commands import literal
from bot.model.results import Seed
from bot.model.trials import Problem
from bot.runner import endings, seeds, typed_names
from bot.runner.drivers.go import REPLACED_FLAGS
from bot.runner.drivers.options import split_options
from bot.runner.drivers.program import Program
from bot.runner.processes import Finished, Processes
from bot.runner.values import CannotRun, Execution, Setup

SEED = "-ginkgo.seed"
_SUITE = re.compile(r'(?s)func (Test\w*)\((?:(?!\nfunc ).)*?RunSpecs\w*\(\s*\w+,\s*(?:"(.*?)")?')
_SUMMARY = re.compile(r"(\d+) Passed \| (\d+) Failed \|(?: (\d+) Flaked \|)?")
# The command's flags that would repeat, spread or report the specs.
_REPLACED = re.compile(
    REPLACED_FLAGS.pattern
    + r"|--?ginkgo\.(?:seed|flake-?[aA]ttempts|parallel\..*|.*[rR]eport.*"
    + r"|succinct|vv?|fail-?[fF]ast)"
)
_FILTERS = re.compile(r"--?ginkgo\.(?:focus|skip)")


class GinkgoDriver(Program):
    runner = "ginkgo"

    @staticmethod
    def suits(setup: Setup) -> bool:
        manifests = (*setup.folder.glob("go.mod"), *setup.folder.glob("*/go.mod"))
        return any(b"onsi/ginkgo" in manifest.read_bytes() for manifest in manifests)

    def __init__(self, name: str, setup: Setup, processes: Processes) -> None:
        super().__init__(setup, processes)
        title, _, text = name.rpartition("::")
        known: list[str] = []
        for folder, function in self._suites(title, text):
            self.folder, self._function = folder, function
            self.suite = self._build_and_list()
            known += self.suite
            wanted = " ".join(text.split())
            named = [test for test in self.suite if not title or test.startswith(f"{title}::")]
            found = [test for test in named if _text(test) == wanted]
            found = found or [test for test in named if _text(test).endswith(f" {wanted}")]
            if len(set(found)) > 1:
                raise typed_names.ambiguous(name, found)
            if found:
                self.test, self.cases = found[0], found[:1]
                return
        raise typed_names.unknown(name, known)

    def own_seeds(self, number: str, pinned: Sequence[Seed]) -> dict[str, str]:
        return {SEED: number} if number.isdecimal() else {}

    def arguments(self, run_seeds: Sequence[Seed], earlier: Sequence[str]) -> list[str]:
        return [*self._start, *self._flags, *self._selection(run_seeds, earlier)]

    def own_command(self, pinned: Sequence[Seed], earlier: Sequence[str]) -> str:
        words = ["go", "test", ".", "-count=1", *self._selection(pinned, earlier)]
        return self.from_folder(self.folder, seeds.shell_line(pinned, words))

    def judge(self, finished: Finished) -> Execution:
        if not (summary := _SUMMARY.search(finished.output)):
            return self.died(finished)
        passed, failed, flaked = (int(count or 0) for count in summary.groups())
        if (failed and self._is_among_failures(finished.output, passed + failed)) or flaked:
            return self.failure(finished)
        if passed:
            return Execution("passed")
        if "FAIL!" in finished.output:  # in BeforeSuite, for one
            return self.failure(finished)
        return Execution("skipped", message="Ginkgo skipped it")

    def _is_among_failures(self, output: str, ran: int) -> bool:
        summary = " ".join(re.sub(r"\[\w+\]", " ", output.rpartition("Summarizing ")[2]).split())
        return ran == 1 or _text(self.test) in summary

    def _selection(self, run_seeds: Sequence[Seed], earlier: Sequence[str]) -> list[str]:
        """Return the focus, skip and seed flags that select the spec and `earlier`.

        Ginkgo matches the suite's name and the spec's text as one, so a longer text fits too.
        """
        texts = [_text(test) for test in (*earlier, self.test)]
        endings = tuple(f" {text}" for text in texts)
        longer = [text for text in map(_text, self.suite) if text.endswith(endings)]
        given = [seed.value for seed in run_seeds if seed.name.endswith(SEED)]
        # The seed decides the order, and `suite` is in that of seed 1.
        seed = ["1"] if earlier else given[-1:]
        return [
            f"-ginkgo.focus={_pattern(texts)}{self._ending}",
            *[f"-ginkgo.skip={_pattern(longer)}{self._ending}"] * bool(set(longer) - set(texts)),
            *(f"{SEED}={value}" for value in seed),
        ]

    def _suites(self, title: str, text: str) -> Iterator[tuple[Path, str]]:
        """Yield each folder that may hold the spec, with the function that runs its suite."""
        launch, top = self.setup.launch, self.setup.folder
        paths = [] if launch else WorkingTree(top).paths()
        folders = {(top / path).parent for path in paths if path.endswith("_test.go")}
        for folder in [launch.folder] if launch else sorted(folders):
            files = sorted(folder.glob("*_test.go"))
            source = "\n".join(file.read_text(errors="replace") for file in files)
            if found := _SUITE.search(source):
                is_named = bool(title and found[2])
                if title == found[2] if is_named else "".join(text.split()[-1:]) in source:
                    yield folder, found[1]

    def _build_and_list(self) -> list[str]:
        if launch := self.setup.launch:
            binary, *given = launch.words
            given, _ = split_options(given, _REPLACED, takes_value=lambda _: False)
        else:
            binary, given = str(self.processes.scratch() / "suite.test.exe"), []
            build = ["go", "test", "-c", "-vet=off", "-o", binary, "."]
            self.must_run(build, self.folder, f"{self.folder.name} does not build")
        self._flags, _ = split_options(given, _FILTERS, takes_value=lambda _: True)
        is_first_version = b"onsi/ginkgo/v2" not in Path(binary).read_bytes()
        # Version 2 prints labels as it does a text's own last [tag], so an id has neither.
        self._ending = "$" if is_first_version else r"( \[[^\[\]]*\])?$"
        plain, dry = ("noColor", "dryRun") if is_first_version else ("no-color", "dry-run")
        self._start = [binary, f"-test.run=^{self._function}$", f"-ginkgo.{plain}"]
        listing = [*self._start, *given, f"-ginkgo.{dry}", "-ginkgo.v", f"{SEED}=1"]
        output = self.processes.run(listing, self.folder, timeout=self.setup.timeout).output
        if not (title := re.search(r"Running Suite: (.*?)(?: - (?:/|\w:).*)?\r?\n", output)):
            raise CannotRun(Problem.BUILD_FAILED, f"Ginkgo did not start: {endings.gist(output)}")
        return [f"{title[1]}::{text}" for text in _listed(output, has_labels=not is_first_version)]


def _listed(output: str, has_labels: bool) -> Iterator[str]:
    """Yield the text of each spec in the output of a dry run.

    A verbose dry run prints a block for each spec: its texts, and then its place.
    """
    specs = re.split(r"Will run \d+ of \d+ specs", output, maxsplit=1)[-1]
    for block in re.split(r"(?m)^-{30}\r?$", specs):
        is_pending = "[PENDING]" in block
        lines = [
            line.strip() for line in block.splitlines() if not re.match(r"[SP]\W*(\[|$)", line)
        ]
        places = [n for n, line in enumerate(lines) if re.fullmatch(r"\S+\.go:\d+", line)]
        if places:
            end = places[-1] if is_pending else places[0]
            words = " ".join(line for n, line in enumerate(lines[:end]) if n not in places).split()
            text = " ".join(words)
            if not text.startswith("["):  # such as [BeforeSuite]
                yield re.sub(r" \[[^\[\]]*\]$", "", text) if has_labels else text
            elif not re.match(r"\[\w*Suite\]", text):
                yield text


def _text(test: str) -> str:
    return test.partition("::")[2]


def _pattern(texts: Sequence[str]) -> str:
    return " (" + "|".join(literal(text).replace(" ", r"\s+") for text in texts) + ")"
