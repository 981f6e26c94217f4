import pytest

from bot.errors import BadInput
from bot.workflows.expressions import UNKNOWN, evaluate, value_of
from bot.workflows.jobs import leg_named, legs_of

FILES = {
    "ci.yml": """
on: push
jobs:
  test:
    strategy:
      matrix:
        os: [linux, mac]
        python: ["3.9", "3.10"]
        exclude: [{os: mac, python: "3.9"}]
        include: [{os: mac, slow: yes}, {os: bsd, python: "3.10"}]
  made:
    strategy: {matrix: "${{ fromJSON(needs.plan.outputs.legs) }}"}
  called:
    needs: test
    uses: ./inner.yml
    with: {db: postgres}
  gate: {needs: called, if: always()}
""",
    "inner.yml": "on: {workflow_call: {inputs: {db: {default: none}}}}\n"
    "jobs: {run: {name: 'on ${{ inputs.db }}'}}",
}


def legs(files=FILES):
    return legs_of("ci.yml", lambda path: files[path].encode("utf-8-sig"))


@pytest.mark.parametrize(
    ("name", "id", "matrix"),
    [
        ("test (linux, 3.9)", "test", {"os": "linux", "python": "3.9"}),
        ("test (mac, 3.10)", "test", {"os": "mac", "python": "3.10", "slow": "yes"}),
        ("test (bsd, 3.10)", "test", {"os": "bsd", "python": "3.10"}),
        ("made (a, b)", "made", None),
        ("called / on postgres", "run", {}),
    ],
)
def test_a_listed_name_leads_to_its_job_and_matrix_values(name, id, matrix):
    leg = leg_named(legs(), name)
    assert (leg.id, leg.matrix) == (id, matrix)


def test_an_excluded_leg_is_no_job():
    assert leg_named(legs(), "test (mac, 3.9)") is None


def test_a_gate_waits_for_what_it_needs_through_other_jobs():
    gate, called = leg_named(legs(), "gate"), leg_named(legs(), "called / on postgres")
    assert {leg.id for leg in legs() if gate.waits_for(leg)} == {"test", "run"}
    assert not any(map(called.waits_for, legs()))


def test_a_workflow_that_calls_itself_ends():
    assert len(legs({"ci.yml": "jobs: {a: {uses: ./ci.yml}}"})) == 1


def test_calls_are_followed_for_ten_levels_by_either_prefix():
    files = {f"{n}.yml": f"jobs: {{a: {{uses: {'.$'[n % 2]}/{n + 1}.yml}}}}" for n in range(1, 9)}
    files |= {
        "ci.yml": "jobs: {a: {uses: $/1.yml}}",
        "9.yml": "jobs: {b: {continue-on-error: true}}",
    }
    [leg] = legs(files)
    assert (leg.ids, leg.is_optional) == (("a",) * 9 + ("b",), True)


def test_calls_that_multiply_are_refused():
    wide = f"jobs: {{a: {{uses: ./ci.yml, strategy: {{matrix: {{n: {list(range(200))}}}}}}}}}"
    with pytest.raises(BadInput, match="more than 2,000 jobs"):
        legs({"ci.yml": wide})


def test_bad_yaml_is_named():
    with pytest.raises(BadInput, match=r"ci\.yml: line 1: not valid YAML"):
        legs({"ci.yml": "jobs: ["})


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("matrix.os == 'LINUX' && 'a' || 'b'", "a"),
        ("!startsWith(matrix.os, 'win') && matrix.missing", None),
        ("contains(fromJSON('[1, 2]'), 2)", True),
        ("join('abc', '-')", "abc"),
        ("join(fromJSON('[1, null, true, []]'), 0)", "100true0Array"),
        ("format('{{{0}}} {1}{{1}}', 'a', 1.0)", "{a} 1{1}"),
        ("format('{10}', 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 'ten')", "ten"),
        ("'3.9' < '3.10'", False),
        ("'abc' < 'ABD'", True),
        ("'3.10' == 3.1 && '0x10' == 16 && '' == 0 && 'inf' != 1e999", True),
        ("fromJSON('[]') == 0", False),
        ("1 < 2 == true", True),
        ('join(fromJSON(\'[{"a": 1}, {}, {"a": 2}]\').*.a)', "1,2"),
        ("fromJSON('[1]')[3]", None),
        ("github.ref == 'x'", UNKNOWN),
        ("matrix.os ==", UNKNOWN),
        ("(" * 1500, UNKNOWN),
    ],
)
def test_expressions(text, value):
    assert evaluate(text, {"matrix": {"os": "linux"}}) == value


def test_what_is_not_known_stays_an_expression():
    text = "${{ matrix.n }}-${{ github.sha }}"
    assert value_of(text, {"matrix": {"n": 3}}) == "3-${{ github.sha }}"
