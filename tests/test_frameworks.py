"""Every name in the table of frameworks leads to a module of the right kind."""

import re
from types import SimpleNamespace

import pytest

from bot.markers.files import language_of
from bot.markers.languages import support_for
from bot.model.frameworks import (
    FRAMEWORKS,
    LANGUAGES,
    TOOLS,
    UNKNOWN,
    framework_named,
    usual_framework,
)
from bot.reports.logs.console import Console
from bot.reports.logs.scanning import CONSOLES
from bot.reports.reproduce import reproduce
from bot.reports.seeds import LINES
from bot.runner.choose_driver import DRIVERS
from bot.runner.drivers.base import Driver
from bot.templates import say


def test_each_reader_is_a_console_of_a_framework_that_lists_it():
    for console in CONSOLES:
        name = f"{console.__module__.removeprefix('bot.reports.logs.')}:{console.__name__}"
        assert issubclass(console, Console)
        assert console.FRAMEWORK not in FRAMEWORKS or name in FRAMEWORKS[console.FRAMEWORK].readers


def test_each_driver_answers_under_the_id_of_its_row():
    assert {name: driver.runner for name, driver in DRIVERS.items()} == {n: n for n in DRIVERS}
    assert all(issubclass(driver, Driver) for driver in DRIVERS.values())


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_language_has_a_marker_and_files_of_its_own(language):
    assert {"find", "elsewhere", "survey"} <= set(dir(support_for(language)))
    assert {language_of(f"a{suffix}") for suffix in LANGUAGES[language].suffixes} == {language}


@pytest.mark.parametrize("framework", sorted(FRAMEWORKS.keys() - {"cypress"}))  # it runs files
def test_each_command_names_the_test(framework):
    assert "TestCart" in reproduce("shop::TestCart", framework, None, [])


def test_seeds_name_only_frameworks_of_the_table():
    assert {name for line in LINES for name in line.frameworks} <= {*FRAMEWORKS, UNKNOWN.id}


def test_each_tool_finds_its_version_in_a_jobs_name():
    names = {"python": "3.12", "go": "1.23", "rust": "1.80", "node": "node 22", "java": "jdk 21"}
    found = {
        name: re.findall(tool.in_job_name, f"test ({names[name]})") for name, tool in TOOLS.items()
    }

    assert ["".join(*versions) for versions in found.values()] == [
        "3.12",
        "1.23",
        "22",
        "21",
        "1.80",
    ]


def test_what_is_assumed_where_no_framework_is_known():
    assumed = [usual_framework(one).id for one in ("python", "go", "gtest", "ctest", "other", None)]

    assert assumed == ["pytest", "go", "gtest", "ctest", "unknown", "unknown"]
    assert framework_named("") is framework_named("phpunit") is UNKNOWN


@pytest.mark.parametrize(
    ("framework", "advice"),
    [("cargo", "with `--no-fail-fast`."), ("pytest", "without `-x` and `--maxfail`.")],
)
def test_the_check_names_the_flags_that_end_a_run_early(framework, advice):
    job = SimpleNamespace(framework=framework, reason="stopped", details=())

    assert say("check", "job_reason", job=job).endswith(advice)
