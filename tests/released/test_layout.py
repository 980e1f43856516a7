"""No change to the engine's structs can change what a released body means."""

import zlib
from base64 import b64decode
from pathlib import Path

import msgspec
import pytest

from scheduling.engine.audit.finding import FINDING_IDS
from scheduling.engine.diagnosis.document import Diagnosis
from scheduling.engine.model.delta import Objects
from scheduling.store import codec
from scheduling.store.history.writer import HistoryMemory
from scheduling.store.snapshots.bodies import Body
from tests.released.layout import layout
from tests.released.load import released_rows

RELEASED = set(Path(__file__).with_name("layout.txt").read_text().splitlines())
TODAY = layout("snapshot", Body) | layout("link", list[Diagnosis]) | layout("memory", HistoryMemory)


def path_of(line):
    return line.partition(":")[0]


def test_every_released_field_keeps_its_stored_name_type_and_default():
    """To rename one, keep its stored name: `new: str = field(default="", name="old")`."""
    assert sorted(RELEASED - TODAY) == []


def test_a_field_added_to_a_released_struct_has_a_default():
    structs = {path_of(line) for line in RELEASED if ": struct" in line}
    released = set(map(path_of, RELEASED))
    added = [line for line in TODAY if path_of(line) not in released and not path_of(line).endswith(("]", "}"))]
    assert [line for line in added if path_of(line).rpartition(".")[0] in structs and " = " not in line] == []


def contains(whole, part):
    if isinstance(part, dict):
        return all(key in whole and contains(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(contains, whole, part, strict=False))
    return whole == part


def plain(body):
    return msgspec.msgpack.decode(zlib.decompress(body[1:]))


@pytest.mark.parametrize(
    ("model", "column", "stored_type"),
    [
        ("scheduling.snapshot", "body", Body),
        ("scheduling.report", "memory", HistoryMemory),
        ("dashboard.pinneddiagnosis", "body", list[Diagnosis]),
    ],
)
def test_decoding_a_released_body_loses_nothing(model, column, stored_type):
    texts = [row["fields"][column] for row in released_rows() if row["model"] == model]
    bodies = [b64decode(text) for text in texts if text]
    assert bodies
    for body in bodies:
        assert contains(plain(codec.encode(codec.decode(body, stored_type))), plain(body))


def test_the_ids_that_mutes_and_scripts_hold_are_still_findings():
    released = "stranded daemonset-gap stuck-taint blanket-toleration eviction-loop near-miss not-steered"
    assert {*released.split(), "unguarded-pool", "pool-drift"} <= set(FINDING_IDS)


def test_a_table_from_which_objects_go_keeps_its_name():
    """`gone` names it in text. Pods' shapes are never named there: a cluster drops unused ones by itself."""
    tables = set(Objects.__struct_encode_fields__) - {"profiles"}
    assert tables <= set(Objects.__struct_fields__)
