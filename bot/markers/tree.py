"""Read source files from a local checkout, and write skip edits back to it."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from bot.errors import BadInput
from bot.markers.editing import enable
from bot.markers.files import language_of
from bot.markers.text import SIZE_LIMIT
from bot.markers.values import Edit, Target

_NEVER_SOURCE = {"node_modules", "site-packages", "__pycache__", "CMakeFiles"}


class WorkingTree:
    """The files under a folder, without links, environments, and what git ignores."""

    read_limit = 50_000

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        if not self.folder.is_dir():
            raise BadInput(f"{folder} is not a folder")

    def paths(self) -> list[str]:
        listed = self._from_git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return sorted({path for path in listed or self._walked() if self._is_plain_file(path)})

    def read(self, path: str) -> bytes:
        try:
            with (self.folder / path).open("rb") as file:
                return file.read(SIZE_LIMIT + 1)
        except OSError as error:
            raise BadInput(f"cannot read {path}: {error.strerror}") from None

    def containing(self, text: str) -> list[str]:
        """Return the files that hold this text."""
        listed = self._from_git("grep", "-zlIF", "--untracked", "-e", text)
        if listed is None:
            sources = filter(language_of, self.paths())
            return [path for path in sources if text.encode() in self.read(path)]
        return list(filter(self._is_plain_file, listed))

    def write(self, edit: Edit) -> list[str]:
        for path, data in edit.files.items():
            try:
                replace_file(self.folder / path, data)
            except OSError as error:
                raise BadInput(f"cannot write {path}: {error.strerror}") from None
        return sorted(edit.files)

    def _is_plain_file(self, path: str) -> bool:
        file = self.folder / path
        return (
            _NEVER_SOURCE.isdisjoint(path.split("/")) and file.is_file() and not file.is_symlink()
        )

    def _from_git(self, *words: str) -> list[str] | None:
        """Return the paths that a git command lists, or None if git cannot be used here."""
        try:
            listed = subprocess.run(["git", *words], cwd=self.folder, capture_output=True)
        except OSError:
            return None
        if listed.returncode not in (0, 1):  # 1: nothing matched
            return None
        return [os.fsdecode(path) for path in listed.stdout.split(b"\0") if path]

    def _walked(self) -> list[str]:
        paths = []
        for parent, folders, names in os.walk(self.folder):
            folders[:] = [f for f in folders if not f.startswith(".") and f not in _NEVER_SOURCE]
            paths += [Path(parent, name).relative_to(self.folder).as_posix() for name in names]
        return paths


def replace_file(file: Path, data: bytes) -> None:
    """Give a file new contents in one step, so that a crash leaves the old or the new."""
    handle, name = tempfile.mkstemp(dir=file.parent, prefix=".flakybot-")
    draft = Path(name)
    try:
        with os.fdopen(handle, "wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(handle)
        shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def enable_in(folder: Path | str, test: str | Target) -> list[str]:
    """Remove a test's skip in a local folder, and return the changed paths."""
    tree = WorkingTree(folder)
    return tree.write(enable(tree, Target(test) if isinstance(test, str) else test))
