"""Edit a checkout's files for the length of a command, and put them back even if it is killed."""

import glob
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from bot.errors import BadInput
from bot.markers.tree import replace_file
from bot.runner.own_processes import Action, guarded

Contents = Mapping[str, bytes | None]  # by path; None for no file


@dataclass
class _Original:
    data: bytes | None
    mode: int | None
    written: set[bytes | None] = field(default_factory=set)  # all that has stood in its place


class TemporaryEdits:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder, self._stack = folder, stack
        self._originals: dict[str, _Original] = {}
        self._set_action: Callable[[Action | None], None] | None = None

    def read(self, path: str) -> bytes | None:
        return read_if_there(self.folder / path)

    def change(self, old: Contents, new: Contents) -> None:
        """Write the new contents, unless somebody has edited one of the files since it was read."""
        for path, data in new.items():
            if self.read(path) not in (old[path], data):
                raise BadInput(f"{path} was edited meanwhile, and has been left as it is")
            file = self.folder / path
            original = _Original(old[path], file.stat().st_mode if file.exists() else None)
            self._originals.setdefault(path, original).written.add(data)
        self.if_killed()
        for path, data in new.items():
            write_or_remove(self.folder / path, data, self._originals[path].mode)

    def originals(self) -> Contents:
        return {path: original.data for path, original in self._originals.items()}

    def if_killed(self, first: Action | None = None) -> None:
        """Have the files put back if this process is killed, after any action that comes first."""
        self._set_action = self._set_action or self._stack.enter_context(guarded(self.folder))
        self._set_action(partial(_put_back, self.folder, self._originals, first))

    def keep(self) -> None:
        self._originals = {}
        self.if_killed()

    def put_back(self) -> None:
        _put_back(self.folder, self._originals)


@contextmanager
def temporary_edits(folder: Path) -> Iterator[TemporaryEdits]:
    with ExitStack() as stack:
        edits = TemporaryEdits(folder, stack)
        try:
            yield edits
        finally:
            edits.put_back()


def read_if_there(file: Path) -> bytes | None:
    try:
        return file.read_bytes() if file.is_file() else None
    except OSError as error:
        raise BadInput(f"cannot read {file}: {error.strerror}") from None


def write_or_remove(file: Path, data: bytes | None, mode: int | None = None) -> None:
    if read_if_there(file) == data:
        return
    try:
        if data is None:
            file.unlink()
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()
            file.chmod(mode or file.stat().st_mode)
            replace_file(file.resolve(), data)
    except OSError as error:
        raise BadInput(f"cannot write {file}: {error.strerror}") from None
    forget_bytecode(file)


def forget_bytecode(file: Path) -> None:
    """Delete a file's cached code, which Python would trust if size and second are the same."""
    for cached in file.parent.glob(f"__pycache__/{glob.escape(file.stem)}.*.pyc"):
        with suppress(OSError):
            cached.unlink()


def _put_back(folder: Path, originals: dict[str, _Original], first: Action | None = None) -> None:
    """Restore each file that nobody else has edited."""
    if first:
        first()
    for path, original in originals.items():
        try:
            if read_if_there(folder / path) not in {original.data, *original.written}:
                raise BadInput("it was edited meanwhile")
            write_or_remove(folder / path, original.data, original.mode)
        except BadInput as error:
            print(f"flakybot: {path} was not put back: {error}", file=sys.stderr)
