import subprocess
import textwrap
from contextlib import ExitStack
from random import Random

import pytest

from bot.config.reading import local_config
from bot.runner.choose_driver import driver_for
from bot.runner.processes import Processes
from bot.runner.project_command import may_be_jvm, running
from bot.runner.seeds import read_seeds
from bot.runner.values import Setup


class Project:
    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack

    def write(self, text, path="test_it.py"):
        file = self.folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        is_python = path.endswith(".py")
        imports = "import os, random, signal, subprocess, sys, threading, time, pytest\n"
        file.write_text(imports * is_python + textwrap.dedent(text))
        return self

    def driver(self, test="test_it", seeds=(), timeout=600, through="", **how):
        """`through` is a shell command of the project's, which starts the runner."""
        if through:
            command = running(["sh", "-c", through], self.folder, may_be_jvm(self.folder))
            how["command"] = self._stack.enter_context(command)
        pinned = read_seeds(seeds)
        config = local_config(self.folder)
        setup = Setup(self.folder, config, timeout, pinned=pinned, random=Random(1), **how)
        processes = self._stack.enter_context(Processes())
        return self._stack.enter_context(driver_for(test, setup, processes))

    def shell(self, command):
        return subprocess.run(command, shell=True, cwd=self.folder, capture_output=True, text=True)

    def lines(self, path):
        return (self.folder / path).read_text().splitlines()


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder of tests. Its pytest loads no plugin that it does not ask for, which is quicker."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    for name in ("PYTEST_ADDOPTS", "PYTEST_XDIST_WORKER", "PYTEST_CURRENT_TEST"):
        monkeypatch.delenv(name, raising=False)
    with ExitStack() as stack:
        yield Project(tmp_path, stack)
