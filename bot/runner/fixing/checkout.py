"""Switch a checkout between its old code and patched versions, and run tests in either."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from bot.markers.files import Files
from bot.markers.tree import WorkingTree
from bot.model.fixes import is_test_file
from bot.runner.choose_driver import driver_for
from bot.runner.diagnosis.lab import Lab
from bot.runner.fixing.patches import UNPATCHED, Patch
from bot.runner.processes import Processes
from bot.runner.temporary_edits import Contents, TemporaryEdits
from bot.runner.values import Setup


@dataclass
class Checkout:
    test: str  # the one to fix
    setup: Setup
    processes: Processes
    edits: TemporaryEdits
    progress: Callable[[str], object] = lambda _: None
    doing: str = ""
    test_files: set[str] = field(default_factory=set)  # known to be so, whatever their names
    _applied: Patch = UNPATCHED
    _labs: dict[str, Lab] = field(default_factory=dict)
    _drivers: ExitStack = field(default_factory=ExitStack)

    @property
    def seconds_left(self) -> float:
        return self.processes.budget - self.processes.seconds

    def deadline(self, share: float) -> Callable[[], bool]:
        """Return a function that says whether this share of the remaining time has passed."""
        until = self.processes.seconds + share * self.seconds_left
        return lambda: self.processes.seconds > until

    def is_test_code(self, path: str) -> bool:
        return is_test_file(path) or path in self.test_files

    def use(self, patch: Patch) -> None:
        """Put this version on the disk."""
        if patch != self._applied:
            self.close()
            old = self._applied
            self.edits.change({**patch.before, **old.after}, {**old.before, **patch.after})
            self._applied = patch

    def lab(self, patch: Patch, test: str = "") -> Lab:
        """Return a way to run a test in this version. It lasts until another version is used."""
        self.use(patch)
        if (test := test or self.test) not in self._labs:
            driver = self._drivers.enter_context(driver_for(test, self.setup, self.processes))
            self._labs[test] = Lab(driver, progress=self._tell)
        return self._labs[test]

    @contextmanager
    def new_lab(self, patch: Patch, seconds: float) -> Iterator[Lab]:
        """Yield a lab for a diagnosis, with a budget of its own."""
        self.use(patch)
        with (
            Processes(max(seconds, 0.1), within=self.processes) as own,
            driver_for(self.test, self.setup, own) as driver,
        ):
            yield Lab(driver, progress=self._tell)

    def files(self, patch: Patch) -> Files:
        """Return the files of this version, whichever is on the disk then."""
        return Files(_Version(self, patch))

    def contents(self, patch: Patch) -> Contents:
        """Return the files in which this version may differ from the disk."""
        return {**self._applied.before, **patch.after}

    def close(self) -> None:
        self._labs.clear()
        self._drivers.close()

    def _tell(self, _: Lab) -> None:
        self.progress(self.doing)


class _Version:
    read_limit = WorkingTree.read_limit

    def __init__(self, checkout: Checkout, patch: Patch) -> None:
        self._checkout, self._patch = checkout, patch
        self._tree = WorkingTree(checkout.setup.folder)

    def paths(self) -> Sequence[str]:
        differing = self._checkout.contents(self._patch)
        paths = {*self._tree.paths(), *differing}
        return sorted(path for path in paths if differing.get(path, b"") is not None)

    def read(self, path: str) -> bytes:
        differing = self._checkout.contents(self._patch)
        return (differing[path] or b"") if path in differing else self._tree.read(path)
