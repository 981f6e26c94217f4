"""Copy a checkout before a coding agent works in it, and afterwards undo all that it did."""

import filecmp
import os
import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from bot.errors import BadInput
from bot.markers.tree import WorkingTree
from bot.runner.branch import git
from bot.runner.fixing.patches import Patch
from bot.runner.temporary_edits import forget_bytecode, read_if_there

MAX_BYTES = 2 * 10**9
LARGEST_IGNORED = 10**6  # bytes of an ignored file, such as `.env`, that is kept too
_CACHES = {"__pycache__", ".pytest_cache", ".hypothesis", ".mypy_cache", ".ruff_cache"}


@dataclass
class Snapshot:
    """Holds git's HEAD and index too. It leaves out the folders that git ignores."""

    folder: Path
    store: Path

    def __post_init__(self) -> None:
        self.top = Path(self._git("rev-parse", "--show-toplevel") or self.folder)
        self._head = self._git("symbolic-ref", "-q", "HEAD"), self._commit()
        index = self._git("rev-parse", "--git-path", "index")
        self._index = (self.folder / index, read_if_there(self.folder / index)) if index else None
        self._source = self._listed()
        ignored = self._from_git("--others", "--ignored", "--exclude-standard", "--directory")
        small = (p for p in self._files(ignored or ()) if self._size(p) <= LARGEST_IGNORED)
        self._paths = self._source | set(small)
        if sum(map(self._size, self._paths)) > MAX_BYTES:
            raise BadInput(f"the checkout is over {MAX_BYTES // 10**9} GB, too large to keep safe")
        for path in self._paths:
            _copy(self.top / path, self.store / path)
        self._taken = time.time() - 2  # file systems keep coarse times

    def roll_back(self, aside: Path) -> Patch:
        """Undo every change, and return it as a patch. Each changed file is kept in `aside`."""
        self._restore_git()
        changed = [path for path in sorted(self._paths) if self._differs(path)]
        for path in changed:
            _move(self.top / path, aside / "after" / path)
            _copy(self.store / path, aside / "before" / path)
            _copy(self.store / path, self.top / path)
            forget_bytecode(self.top / path)
        new = self._listed() - self._paths  # only now, with the old rules of what to ignore
        new = {path for path in new if (self.top / path).lstat().st_ctime > self._taken}
        for path in new:
            _move(self.top / path, aside / "after" / path)
            _remove_empty_folders(self.top / path)
        before, after = (
            {
                Path(os.path.relpath(self.top / path, self.folder)).as_posix(): read_if_there(
                    aside / side / path
                )
                for path in sorted({*changed} & self._source | new)
            }
            for side in ("before", "after")
        )
        return Patch(before, after)

    def without_reverts(self, patch: Patch) -> tuple[Patch, list[str]]:
        """Take out of a patch the files whose uncommitted work it only throws away.

        Also return the files in which it undoes part of such work.
        """
        kept, undone = [], []
        for path in patch.paths:
            old, new = patch.before[path], patch.after[path]
            committed = git(self.folder, "cat-file", "--filters", f"HEAD:./{path}")
            kept += [path] * (new != committed)
            undone += [path] * bool(new != committed and _undoes(committed, old, new))
        before, after = (
            {path: side[path] for path in kept} for side in (patch.before, patch.after)
        )
        return Patch(before, after), undone

    def _restore_git(self) -> None:
        branch, commit = self._head
        if branch:
            self._git("symbolic-ref", "HEAD", branch)
        if commit and self._commit() != commit:
            self._git("update-ref", *["--no-deref"] * (not branch), "HEAD", commit)
        if self._index and self._index[1] not in (None, read_if_there(self._index[0])):
            self._index[0].write_bytes(self._index[1] or b"")

    def _commit(self) -> str:
        return self._git("rev-parse", "-q", "--verify", "HEAD")

    def _git(self, *words: str) -> str:
        return os.fsdecode(git(self.folder, *words) or b"").strip()

    def _from_git(self, *options: str) -> list[str] | None:
        listed = git(self.top, "ls-files", "-z", *options)
        return None if listed is None else [*map(os.fsdecode, filter(None, listed.split(b"\0")))]

    def _listed(self) -> set[str]:
        listed = self._from_git("--cached", "--others", "--exclude-standard")
        return set(self._files(WorkingTree(self.top).paths() if listed is None else listed))

    def _files(self, paths: Iterable[str]) -> Iterable[str]:
        paths = (path for path in paths if _CACHES.isdisjoint(path.split("/")))
        return (p for p in paths if (self.top / p).is_file() or (self.top / p).is_symlink())

    def _size(self, path: str) -> int:
        return (self.top / path).lstat().st_size

    def _differs(self, path: str) -> bool:
        now, kept = self.top / path, self.store / path
        if not os.path.lexists(now) or now.lstat().st_mode != kept.lstat().st_mode:
            return True
        if kept.is_symlink():
            return now.readlink() != kept.readlink()
        is_untouched = now.stat().st_ctime < self._taken
        return not is_untouched and not filecmp.cmp(now, kept, shallow=False)


def _undoes(committed: bytes | None, old: bytes | None, new: bytes | None) -> bool:
    """Return whether a change that was not committed is gone from the new version."""
    if committed is None or old is None:
        return False
    if new is None:
        return old != committed
    base, own, theirs = (data.splitlines() for data in (committed, old, new))
    same = SequenceMatcher(None, base, theirs, autojunk=False).get_matching_blocks()
    added = set(theirs) - set(base)
    return any(
        any(
            at <= max(start - 1, 0) and min(end + 1, len(base)) <= at + size for at, _, size in same
        )
        and added.isdisjoint(own[new_start:new_end])
        for kind, start, end, new_start, new_end in SequenceMatcher(
            None, base, own, autojunk=False
        ).get_opcodes()
        if kind != "equal"
    )


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(source, target, follow_symlinks=False)


def _move(source: Path, target: Path) -> None:
    if os.path.lexists(source):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source, target)


def _remove_empty_folders(file: Path) -> None:
    for folder in file.parents:
        if any(folder.iterdir()):
            break
        folder.rmdir()
