import msgspec
import pytest

from scheduling.engine.errors import InputError
from scheduling.engine.model.taints import Taint, Toleration, eviction_seconds, parse_taint
from tests.support.builders import toleration
from tests.support.questions import table


def read(text):
    return msgspec.convert(toleration(text), Toleration)


MATCHES = {
    "key, value and effect agree": ("a=b:NoSchedule", "a=b:NoSchedule", True),
    "Exists takes any value": ("a:NoSchedule", "a=b:NoSchedule", True),
    "an empty value is no wildcard": ("a=:NoSchedule", "a=b:NoSchedule", False),
    "an empty value matches an empty value": ("a=:NoSchedule", "a:NoSchedule", True),
    "an empty effect is a wildcard": ("a=b", "a=b:NoExecute", True),
    "an empty key is a wildcard": ("*", "a=b:NoExecute", True),
    "an empty key keeps to its effect": ("*:NoSchedule", "a=b:NoExecute", False),
    "case counts in a value": ("a=B", "a=b:NoSchedule", False),
    "case counts in a key": ("A", "a=b:NoSchedule", False),
    "NoExecute does not cover NoSchedule": ("a:NoExecute", "a:NoSchedule", False),
    "Gt wants a greater taint": ("a>9", "a=10:NoSchedule", True),
    "Gt is strict": ("a>10", "a=10:NoSchedule", False),
    "Lt wants a lesser taint": ("a<10", "a=9:NoSchedule", True),
    "Lt is strict": ("a<9", "a=9:NoSchedule", False),
    "a bound may be negative": ("a>-1", "a=0:NoSchedule", True),
    "leading zeros are no number": ("a>1", "a=007:NoSchedule", False),
    "a plus sign is no number": ("a>+1", "a=7:NoSchedule", False),
    "more than 64 bits are no number": ("a>1", f"a={2**63}:NoSchedule", False),
}


@pytest.mark.parametrize(("written", "taint", "expected"), **table(MATCHES))
def test_matching(written, taint, expected):
    assert read(written).tolerates(parse_taint(taint)) is expected


def test_an_unknown_operator_matches_nothing():
    assert not Toleration("a", "Exist").tolerates(Taint("a", "", "NoSchedule"))


STAYS = {
    "an untolerated taint evicts at once": (["a:NoExecute:60"], 0),
    "the shortest stay counts": (["a:NoExecute:60", "b:NoExecute:30"], 30),
    "the first match counts, not the shortest": (["a:NoExecute:60", "a:NoExecute:5", "b"], 60),
    "an earlier match without seconds hides a later one": (["*", "a:NoExecute:5"], None),
    "negative seconds are none": (["a:NoExecute:-5", "b"], 0),
    "seconds that overflow are for ever": ([f"*:NoExecute:{2**63 - 1}"], None),
}


@pytest.mark.parametrize(("written", "seconds"), **table(STAYS))
def test_eviction(written, seconds):
    taints = map(parse_taint, ["a:NoExecute", "b:NoExecute", "c:NoSchedule"])
    assert eviction_seconds(tuple(map(read, written)), taints) == seconds


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("a=b:NoExecute:30", "a=b:NoExecute for 30 s"),
        ("a:NoSchedule", "a (any value) NoSchedule"),
        ("a=", "a (empty value)"),
        ("*", "every key"),
        ("a>3", "a>3"),
    ],
)
def test_a_toleration_reads_as_words(written, text):
    assert str(read(written)) == text


@pytest.mark.parametrize("text", ["", "a=b", "a=b:noschedule", "a b:NoSchedule", "=b:NoSchedule", "a=-1:NoSchedule"])
def test_what_kubectl_refuses_is_no_taint(text):
    with pytest.raises(InputError, match="NoSchedule"):
        parse_taint(text)
