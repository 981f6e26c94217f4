"""A project in memory, and the steps that the marker tests share."""

from textwrap import dedent

import pytest

from bot.markers.editing import disable, enable, inspect
from bot.markers.values import CannotMark, Target

URL = "https://github.com/owner/project/issues/7"
REASON = f"Flaky (flakybot): {URL}"


class Memory:
    def __init__(self, files):
        self.files = {
            path: data if isinstance(data, bytes) else dedent(data).lstrip("\n").encode()
            for path, data in files.items()
        }
        self.reads = []

    def paths(self):
        return list(self.files)

    def read(self, path):
        self.reads.append(path)
        return self.files[path]

    def text(self, path):
        return self.files[path].decode()

    def disable(self, test, xfail=False, **details):
        """Every marker made in a test is also shown to be seen, and to lift exactly."""
        target, before = Target(test, **details), dict(self.files)
        was_marked = (skip := inspect(self, target).skip) and skip.ours and not skip.shared
        edit = disable(self, target, URL, xfail=xfail)
        self.files |= edit.files
        skip = inspect(self, target).skip
        assert (skip.ours, skip.issue_url, skip.xfail) == (True, URL, edit.xfail)
        if not was_marked:
            assert self.files | enable(self, target).files == before
        return edit

    def enable(self, test, **details):
        self.files |= enable(self, Target(test, **details)).files

    def inspect(self, test, **details):
        return inspect(self, Target(test, **details))

    def refusal(self, test, **details):
        with pytest.raises(CannotMark) as caught:
            disable(self, Target(test, **details), URL)
        return caught.value

    def refusal_to_enable(self, test, **details):
        with pytest.raises(CannotMark) as caught:
            enable(self, Target(test, **details))
        return caught.value

    def save(self, folder):
        for path, data in self.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
