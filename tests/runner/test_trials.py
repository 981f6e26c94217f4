import json
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.errors import BadInput
from bot.model.results import Seed
from bot.model.trials import Answer, Cause, Problem, Request, combine, workflow_inputs
from bot.store.columns import Value

REQUEST = Request("n-1", "a" * 40, "test_b", replay=((Seed("--randomly-seed", "7"),),))
CAUSE = Cause("s", "failed", 2, seeds=((Seed("A", "1"),),))
ANSWER = Answer("n-1", "a" * 40, runs=10, failed=2, causes=(CAUSE,), seconds=3)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


def test_a_long_order_fits_and_one_too_long_is_dropped():
    order = tuple(f"tests/unit/test_{n // 40}.py::test_case[{n}]" for n in range(10_000))
    noise = tuple(Random(n).randbytes(20).hex() for n in range(10_000))

    for earlier, kept in ((order, order), (noise, ())):
        inputs = workflow_inputs(replace(REQUEST, earlier=earlier), ["gpu"], "linux")
        assert len(json.dumps(inputs)) < 65_535
        assert Request.from_json(inputs["request"]) == replace(REQUEST, earlier=kept)


def test_a_seed_that_needs_a_source_edit_is_not_sent():
    request = replace(REQUEST, replay=((Seed("@reproduce_failure", "'6', b'x'"),),))

    assert Request.from_json(request.to_json()).replay == ()


def test_shards_share_the_runs():
    assert [replace(REQUEST, runs=10, shards=3).runs_of(n) for n in (1, 2, 3)] == [4, 3, 3]


@given(st.data(), st.sampled_from([REQUEST, ANSWER]))
def test_any_damage_is_refused_or_harmless(data, value):
    fields = json.loads(value.to_json())
    fields[data.draw(st.sampled_from(sorted(fields)))] = data.draw(ANYTHING)
    try:
        read = value.from_json(json.dumps(fields))
    except BadInput:
        return
    assert value.from_json(read.to_json()) == read


@pytest.mark.parametrize(
    "change",
    [
        {"failed": 11},
        {"failed": 1},
        {"runs": True},
        {"seconds": float("nan")},
        {"commit": "main"},
        {"detail": "x" * 5000},
        {"causes": (replace(CAUSE, seeds=((Seed("A", "1; true"),),)),)},
    ],
)
def test_an_impossible_answer_is_refused(change):
    with pytest.raises(BadInput):
        Answer.from_json(replace(ANSWER, **change).to_json())


@pytest.mark.parametrize("text", ["", "[]", "[" * 100_000, '{"version": 2}', b"\xff"])
def test_what_is_no_answer_is_refused(text):
    with pytest.raises(BadInput):
        Answer.from_json(text)


def test_shards_add_up_once_each():
    broken = Answer("n-1", "a" * 40, shard=3, problem=Problem.BUILD_FAILED)

    whole = combine([ANSWER, replace(ANSWER, shard=2), ANSWER])

    assert (whole.runs, whole.failed, whole.causes[0].count, whole.partial) == (20, 4, 4, False)
    assert combine([ANSWER], shards=2).partial and combine([broken, ANSWER]).partial
    assert combine([broken]).problem is Problem.BUILD_FAILED
    with pytest.raises(BadInput):
        combine([ANSWER, replace(ANSWER, shard=2, commit="b" * 40)])


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"nonce": "n\n"}, "nonce"),
        ({"runs": "10"}, "runs"),
        ({"seconds": "3"}, "seconds"),
        ({"seconds": 10**400}, "seconds"),
        ({"partial": 1}, "partial"),
        ({"problem": "new"}, "problem"),
        ({"notes": ["n"] * 11}, "notes"),
        ({"polluters": ["t" * 2001]}, "polluters.0"),
        ({"causes": [{"signature": "s", "outcome": "failed"}]}, "causes.0.count"),
    ],
)
def test_a_refusal_is_one_line_that_names_the_field(change, field):
    with pytest.raises(BadInput, match=rf"\Athe answer: {field}: .{{5,100}}\Z"):
        Answer.from_json(json.dumps(json.loads(ANSWER.to_json()) | change))


def test_unknown_keys_are_ignored_and_text_is_made_storable():
    fields = json.loads(replace(ANSWER, notes=("a\0b\ud800",)).to_json())
    fields["later"] = fields["causes"][0]["later"] = 1

    assert Answer.from_json(json.dumps(fields)) == replace(ANSWER, notes=("a\ufffdb\ufffd",))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "value",
    [
        replace(ANSWER, runs=10**9, causes=(replace(CAUSE, count=10**8, message="m" * 5000),)),
        replace(REQUEST, file="f" * 3000, replay=REQUEST.replay * 30, earlier=("t" * 3000,) * 99),
    ],
)
def test_a_stored_value_opens_though_it_is_past_the_limits(value):
    column = Value(type(value))

    with pytest.raises(BadInput):
        value.from_json(value.to_json())
    assert column.process_result_value(column.process_bind_param(value, None), None) == value
