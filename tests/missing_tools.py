"""Remembers which tests lacked a tool, so that `pytest --lacked-tools` can run only those again.

CI runs `make test` before it installs anything, as a newcomer would. A test lacked a tool if it
skipped, or if its requests could not be checked against GitHub's description of its API.
"""

import pytest

from tests.standin import contract

KEY = "flakybot/lacked-tools"


def pytest_addoption(parser):
    parser.addoption(
        "--lacked-tools", action="store_true", help="run the tests that lacked a tool last time"
    )


def pytest_configure(config):
    if not hasattr(config, "workerinput") and hasattr(config, "cache"):
        config.pluginmanager.register(Recorder(config.cache))


def pytest_collection_modifyitems(config, items):
    if config.getoption("--lacked-tools"):
        lacked = set(config.cache.get(KEY, []))
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid not in lacked])
        items[:] = [item for item in items if item.nodeid in lacked]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.lacked_tool = report.skipped or contract.unchecked.is_set()
    contract.unchecked.clear()
    return report


class Recorder:
    """Runs in the main process, which gets the reports of xdist's workers."""

    def __init__(self, cache):
        self.cache, self.lacked = cache, set()

    def pytest_runtest_logreport(self, report):
        if getattr(report, "lacked_tool", False):
            self.lacked.add(report.nodeid)

    def pytest_sessionfinish(self):
        self.cache.set(KEY, sorted(self.lacked))
