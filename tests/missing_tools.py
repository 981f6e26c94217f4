"""Remembers which tests lacked a tool, so that `pytest --lacked-tools` can run only those again.

CI runs `make test` before it installs anything, as a newcomer would. A test lacked a tool if it
skipped. Requests that could not be checked against GitHub's description of its API are kept, and
checked by a test that skips without it.
"""

import pytest

from tests.standin import contract

KEY = "flakybot/lacked-tools"
UNCHECKED = "flakybot/unchecked"  # each request or reply, and the first test that had it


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
    report.unchecked, contract.unchecked = contract.unchecked, []
    return report


class Recorder:
    """Runs in the main process, which gets the reports of xdist's workers."""

    def __init__(self, cache):
        self.cache, self.lacked, self.unchecked = cache, set(), {}

    def pytest_runtest_logreport(self, report):
        if report.skipped:
            self.lacked.add(report.nodeid)
        for exchange in getattr(report, "unchecked", ()):
            self.unchecked.setdefault(exchange, report.nodeid)

    def pytest_sessionfinish(self):
        self.cache.set(KEY, sorted(self.lacked))
        self.cache.set(UNCHECKED, self.unchecked)
