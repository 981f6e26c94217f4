import json
import os
import re
import shutil
from pathlib import Path

import pytest

from bot.markers.go.ginkgo import ORDERED
from bot.markers.values import Presence, Reason
from bot.reports.reproduce import reproduce
from tests.markers.sources import REASON, Memory
from tests.toolchains import run

GOCODE = Path("/usr/share/gocode")  # Debian's Ginkgo 1
FILE = "cart/cart_test.go"
SUITE = """
package cart

import (
\t"testing"

\t. "github.com/onsi/ginkgo"
)

func TestCart(t *testing.T) {
\tRunSpecs(t, "Cart Suite")
}
"""
SPECS = """
package cart

import (
\t"fmt"

\tg "github.com/onsi/ginkgo"
\t. "github.com/onsi/ginkgo/extensions/table"
)

func ran() { fmt.Printf("\\nran %q\\n", g.CurrentGinkgoTestDescription().FullTestText) }

func behavesWell() {
\tg.It("is saved", func() {
\t\tran()
\t})
}

var _ = g.Describe("Cart", func() {
\tg.It("adds (one)", func() {
\t\tran()
\t\tg.Fail("too few")
\t})
\tg.It(`adds "two"`, func() { ran() })
\tg.When("it is empty", func() {
\t\tg.Specify("adds (one)", func() {
\t\t\tran()
\t\t})
\t\tbehavesWell()
\t})
\tg.Context("for a guest", func() {
\t\tbehavesWell()
\t})
\tfor _, size := range []int{1, 2} {
\t\tg.It(fmt.Sprintf("holds %d items", size), func() {
\t\t\tran()
\t\t})
\t}
\tDescribeTable("tax", func(rate int) {
\t\tran()
\t}, Entry("low", 5), Entry("high", 20))
})
"""
SKIPPED = [
    "Cart adds (one)",
    'Cart adds "two"',
    "Cart for a guest is saved",
    "Cart holds 2 items",
    "Cart tax low",
]
OTHERS = [
    "Cart when it is empty adds (one)",
    "Cart when it is empty is saved",
    "Cart holds 1 items",
    "Cart tax high",
]
IN_CI = {"framework": "ginkgo", "file": FILE}


def shop(specs=SPECS):
    return Memory(
        {"go.mod": "module example.test/shop\n", "cart/suite_test.go": SUITE, FILE: specs}
    )


def go(folder, command):
    if not shutil.which("go") or not (GOCODE / "src/github.com/onsi/ginkgo").is_dir():
        pytest.skip("Go or Ginkgo is not installed; run .ci/tools")
    env = {"GO111MODULE": "off", "GOPATH": str(GOCODE), "ACK_GINKGO_RC": "true"}
    done = run(folder, "sh", "-c", command, env=env)
    return done.returncode, [json.loads(text) for text in re.findall(r"(?m)^ran (.*)", done.stdout)]


def disable_several(project):
    for spec in SKIPPED:
        project.disable(f"Cart Suite::{spec}", **IN_CI)


def test_a_marker_reaches_one_spec_and_lifts_exactly():
    project = shop()
    disable_several(project)

    assert f'func() {{\n\t\tg.Skip("{REASON}")\n\t\tran()\n\t\tg.Fail' in project.text(FILE)
    for spec in SKIPPED + OTHERS:
        found = project.inspect(f"Cart Suite::{spec}", **IN_CI)
        assert found.presence is Presence.PRESENT and bool(found.skip) == (spec in SKIPPED)
        assert not (found.skip and found.skip.conditional)
    for spec in SKIPPED:
        project.enable(spec)  # as a person would name it
    assert project.files == shop().files


@pytest.mark.slow
def test_ginkgo_runs_all_the_other_specs(tmp_path):
    project = shop()
    disable_several(project)
    other_system = "linux" if os.name == "nt" else "windows"
    project.disable("Cart Suite::Cart tax high", platform=other_system, **IN_CI)
    project.save(tmp_path)

    code, ran = go(tmp_path, "go test -v ./cart -ginkgo.failOnPending")

    assert (code, sorted(ran)) == (0, sorted(OTHERS))
    assert run(tmp_path, "gofmt", "-l", ".").stdout == ""


@pytest.mark.slow
def test_the_reproduce_command_runs_its_spec_alone_and_fails(tmp_path):
    shop().save(tmp_path)

    command = reproduce("Cart Suite::Cart adds (one)", "ginkgo", FILE, [])

    assert go(tmp_path, command) == (1, ["Cart adds (one)"])


def test_the_function_that_runs_the_suite_is_no_test():
    through_a_helper = SUITE.replace('RunSpecs(t, "Cart Suite")', "runAll(t)")
    for suite in (SUITE, through_a_helper):
        project = shop()
        project.files["cart/suite_test.go"] = suite.encode()
        assert project.refusal("example.test/shop/cart::TestCart").reason is Reason.NOT_A_TEST


def test_version_2_has_its_own_names_and_ordered_containers():
    specs = SPECS.replace('g "github.com/onsi/ginkgo"', '"github.com/onsi/ginkgo/v2"')
    project = shop(specs.replace("g.", "ginkgo.").replace('"Cart", ', '"Cart", ginkgo.Ordered, '))

    assert project.disable("Cart Suite::Cart tax low", **IN_CI).notes == (ORDERED,)
    assert 'if ginkgo.CurrentSpecReport().LeafNodeText == "low" {' in project.text(FILE)


def test_a_person_s_pending_spec_is_seen_and_lifted():
    project = shop(SPECS.replace('\tg.It("adds', '\t// flaky\n\tg.XIt("adds'))

    assert project.inspect("Cart adds (one)").skip.flaky
    project.enable("Cart adds (one)")
    assert 'g.It("adds' in project.text(FILE)


def test_a_spec_is_gone_only_where_nothing_could_declare_it():
    wrapped = shop(SPECS.replace('g.It("adds', 'SlowIt("adds'))

    assert shop().inspect("Cart Suite::Cart pays up", **IN_CI).presence is Presence.ABSENT
    assert wrapped.inspect("Cart Suite::Cart adds (one)", **IN_CI).presence is Presence.UNKNOWN


def test_nesting_has_a_limit():
    nested = 'g.Describe("Cart", func() {\n' * 3000 + "})\n" * 3000
    project = shop(f'package cart\nimport g "github.com/onsi/ginkgo"\nvar _ = {nested}')

    assert "400 levels deep" in str(project.refusal("Cart Suite::Cart Cart", **IN_CI))


def test_new_may_take_a_value_as_in_go_1_26():
    project = shop(SPECS.replace('g.Fail("too few")', '_ = new("")'))

    assert project.disable("Cart Suite::Cart adds (one)", **IN_CI).files


def test_an_id_may_lack_the_tag_that_ends_a_spec_s_text():
    project = shop(SPECS.replace("holds %d items", "holds %d items [Slow]"))
    project.disable("Cart Suite::Cart holds 2 items", **IN_CI)

    assert '.FullTestText == "Cart holds 2 items [Slow]" {' in project.text(FILE)
