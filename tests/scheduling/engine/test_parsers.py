"""Whatever is typed, a parser gives the right value or an InputError."""

from contextlib import suppress
from fractions import Fraction
from math import ceil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scheduling.engine.diagnosis.scheduler_message import parse_message
from scheduling.engine.errors import InputError
from scheduling.engine.model.quantity import parse_millis
from scheduling.engine.model.selectors import Requirement, describe, parse_selector
from scheduling.engine.model.taints import EFFECTS, Taint, parse_taint

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
PIECES = [
    *"ab019-+.,=!:/()<> \n٣²eE",
    "Ki",
    "m",
    " in ",
    " notin ",
    ":NoSchedule",
    "0/3 nodes are available: ",
    "9" * 70,
]
noise = st.lists(st.sampled_from(PIECES), max_size=10).map("".join) | st.text(max_size=20)
words = st.sampled_from(["a", "in", "B-2", "x_y.z", "7"])
keys = words | words.map("example.com/{}".format)
FACTORS = {"": 1, "n": Fraction(1, 10**9), "m": Fraction(1, 1000), "k": 1000, "E": 10**18, "e3": 1000, "Gi": 2**30}


@seeded
@given(noise)
def test_noise_is_read_or_refused(text):
    with suppress(InputError):
        assert abs(parse_millis(text)) < 2**63 * 1000
    with suppress(InputError):
        assert parse_taint(text).effect in EFFECTS
    with suppress(InputError):
        assert all(each.is_valid for each in parse_selector(text))
    assert all(number >= 0 for number in parse_message(text).counts.values())


@seeded
@given(st.integers(0, 10**12), st.text("0123456789", max_size=12), st.sampled_from(list(FACTORS)))
def test_quantities_are_exact(whole, fraction, suffix):
    exact = Fraction(f"{whole}.{fraction}0") * FACTORS[suffix]
    largest = (2**63 - 1) * 1000 + (not suffix.endswith("i"))
    assert parse_millis(f"{whole}.{fraction}{suffix}") == min(ceil(exact * 1000), largest)


@pytest.mark.parametrize(
    ("text", "millis"),
    [("1e-1002", 1), ("1e+0002", 100_000), ("0e1002", 0), ("0" * 100 + "1", 1000), ("0." + "0" * 100 + "1", 1)],
)
def test_odd_spellings_that_the_api_server_accepts(text, millis):
    assert parse_millis(text) == millis


@pytest.mark.parametrize("text", ["", "Gi", "1GB", "1gi", "1 Gi", "1K", "1e", "0x10", "1.2.3"])
def test_this_is_no_quantity(text):
    with pytest.raises(InputError, match="not a quantity"):
        parse_millis(text)


@seeded
@given(st.builds(Taint, keys, words | st.just(""), st.sampled_from(EFFECTS)))
def test_a_taint_survives_its_text(taint):
    assert parse_taint(str(taint)) == Taint.from_text(str(taint)) == taint


requirements = st.one_of(
    st.builds(Requirement, keys, st.sampled_from(["In", "NotIn"]), st.lists(words, min_size=1, max_size=3).map(tuple)),
    st.builds(Requirement, keys, st.sampled_from(["Exists", "DoesNotExist"]), st.just(())),
    st.builds(Requirement, keys, st.sampled_from(["Gt", "Lt"]), st.just(("7",))),
)


@seeded
@given(st.lists(requirements, max_size=4, unique=True).map(tuple))
def test_a_selector_survives_its_text(selector):
    assert parse_selector(describe(selector)) == selector


REASONS = ["Insufficient a.io/gpu", "Too many pods", "node(s) had taint {a.b/c: 7}, that the pod didn't tolerate"]


@seeded
@given(
    st.dictionaries(st.sampled_from(REASONS), st.integers(1, 5000), min_size=1),
    st.sampled_from(["", " preemption: 1 x."]),
)
def test_counts_survive_their_message(counts, suffix):
    body = ", ".join(sorted(f"{number} {text}" for text, number in counts.items()))
    assert parse_message(f"0/9 nodes are available: {body}.{suffix}").counts == counts
