"""The quick reader of large lists must give exactly what the careful one does."""

import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from scheduling.engine.errors import InputError
from scheduling.sources.files import yaml_lists
from scheduling.sources.files.yaml_documents import yaml_documents
from tests.support import builders as b

SCALARS = "yes No on OFF y null ~ 0 -0 0755 089 0x1f 0o7 1e3 5e44 1.10 1. .5 -.5 +1 .inf -.Inf .nan 1_0 1:30 1.5e+3"
SCALARS += " 2027-01-01 2027-01-01T00:00:00Z 123456789012345678901234 10.0.0.1 [on,010] {a:no} '010' !!str"


def read(text, *, quickly):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(yaml_lists, "_SMALLEST_WORTHWHILE", 0 if quickly else 10**9)
        try:
            return [(line, json.loads(document)) for line, document in yaml_documents(text.encode())]
        except (InputError, yaml.YAMLError) as error:
            return str(error)


def assert_alike(text):
    assert repr(read(text, quickly=True)) == repr(read(text, quickly=False))


def listed(*items):
    return "apiVersion: v1\nitems:\n" + "".join(f"- {item}\n" for item in items) + "kind: List\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("indent", ["", "  "])
def test_kubectls_items_are_read_quickly_and_alike(line_end, indent, monkeypatch):
    items = json.loads(b.dump_text(b.nodes("gpu", 2, "a=b:NoSchedule"), b.pod("web", cpu="1")))["items"]
    lines = [indent + line for line in yaml.safe_dump(items).splitlines()]
    text = line_end.join(["apiVersion: v1", "items:", *lines, "kind: List", ""]) * 2
    monkeypatch.setattr(yaml_lists, "_SMALLEST_WORTHWHILE", 0)
    assert len(yaml_lists.read_plain_items(text.encode()).items) == 6
    assert [document["items"] for _, document in read(text, quickly=True)] == [items, items]
    assert_alike(text)


@pytest.mark.parametrize("scalar", SCALARS.split())
def test_scalars_are_read_alike(scalar):
    assert_alike(listed(f"a: {scalar}", f"a:  {scalar} # why", f"a:\n  - {scalar}"))


@given(st.text("0123456789.eEx+-_", min_size=1, max_size=6))
def test_whatever_looks_like_a_number_is_read_alike(scalar):
    assert_alike(listed(f"a: {scalar}"))


@pytest.mark.parametrize(
    "items",
    [
        ["a: &shared\n    b: 1", "c: *shared", "d:\n    <<: *shared"],
        ["a: 1", "b: [", "c: 2"],
        ["a: 1", 'b: "one\n- two"', "c: 2"],
        ["a: 1", "b:\n\t c: 2"],
        ["a: 1", "b: 1\n  \N{NO-BREAK SPACE}c: 2"],
        ["a: 'x\N{LINE SEPARATOR}y'", "b: yes", "c: 2"],
        ["a: |+\n    text\n\n# remark", "true: 1\n  null: 2"],
        ["a: 1", "- " * 300 + "b"],
        ["a: 1", "".join(f"b:\n  {' ' * depth}" for depth in range(1, 300))],
        ["a: 1", "b: " + "[" * 300 + "]" * 300],
    ],
)
def test_aliases_mistakes_and_limits_come_out_alike(items):
    assert_alike(listed(*items))


def test_only_a_pods_managed_fields_are_passed_over():
    metadata = {"labels": {"a": "b"}, "managedFields": [{"fieldsV1": {"f:spec": {}}, "manager": "m"}], "name": "n"}
    items = [{"apiVersion": "v1", "kind": kind, "metadata": dict(metadata)} for kind in ("Node", "Pod")]
    text = yaml.safe_dump(json.loads(json.dumps({"apiVersion": "v1", "items": items, "kind": "List"})))
    del items[1]["metadata"]["managedFields"]
    assert read(text, quickly=True)[0][1]["items"] == items
