import json

import pytest

from scheduling.engine.errors import InputError
from scheduling.sources.files.documents import documents

NODE = rb'{"kind": "Node", "text": "}{ \" \\ \u00e9 \ud83d\ude00 NaN", "all": [true, false, null, -1.5e+10, {}]}'


def refusal(data):
    with pytest.raises(InputError) as raised:
        list(documents(data))
    return str(raised.value)


@pytest.mark.parametrize("between", [b"", b" ", b"\n", b"\r\n\r\n"])
def test_values_in_a_row_are_told_apart(between):
    values = [NODE, '{"kind": "Pod", "name": "Zoë"}'.encode(), NODE]
    read = [json.loads(bytes(document.items[0])) for document in documents(between.join(values) + between)]
    assert read == [json.loads(value) for value in values]


@pytest.mark.parametrize("before", [b"", NODE + b"\n"], ids=["alone", "after another"])
def test_a_cut_at_any_byte_is_called_a_cut(before):
    refusals = {refusal(before + NODE[:length]) for length in range(1, len(NODE))}
    assert refusals == {"it is cut short: its JSON ends in the middle"}


@pytest.mark.parametrize("mistake", [b"[,]", b"NaN", b"-Infinity", b"'a'", b'"a\tb"', rb'"\x"', b"1 2", b"tru"])
def test_a_mistake_is_given_its_line_in_the_file(mistake):
    data = NODE + b'\n{"kind": "Pod",\n"spec": ' + mistake + b',\n"status": {}}'
    assert refusal(data).startswith("it is not valid JSON: line 3: ")


def test_half_of_a_surrogate_pair_is_not_valid():
    assert refusal(NODE + b'\n{"kind": "\\ud83d is half"}').startswith("it is not valid JSON")


def test_a_deep_value_may_come_between_others():
    deep = b'{"kind": "Pod", "deep": ' + b"[" * 3000 + b"]" * 3000 + b"}"
    assert [document.item_kind for document in documents(NODE + deep + NODE)] == ["Node", "Pod", "Node"]


def test_a_line_that_starts_with_a_brace_may_be_inside_a_value():
    data = b"\n[\n" + NODE + b",\n" + NODE + b"\n]\n" + NODE
    assert [len(document.items) for document in documents(data)] == [2, 1]
