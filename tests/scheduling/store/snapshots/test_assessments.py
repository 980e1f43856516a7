import zlib

import msgspec
import pytest

from scheduling.models import Report
from scheduling.store import codec
from scheduling.store.snapshots import assessments
from tests.support import builders as b

OBJECTS = [b.node("n1", "a:NoSchedule"), b.pod("app", on="n1")]


def with_a_renamed_finding(body):
    stamp, packed = body[:9], zlib.decompress(body[9:])
    assert b"stranded" in packed
    return stamp + zlib.compress(packed.replace(b"stranded", b"marooned"))


def as_the_release_wrote_it(body):
    return codec.encode(msgspec.msgpack.decode(zlib.decompress(body[9:])) | {"findings": []})


@pytest.fixture(params=[with_a_renamed_finding, as_the_release_wrote_it, lambda body: body[:20]])
def unreadable(request, store):
    store.list(OBJECTS)
    Report.objects.update(digest="other", assessment=request.param(bytes(Report.objects.get().assessment)))
    assert assessments.stored_assessment(store.stored) is None
    return store


def test_an_assessment_that_cannot_be_read_is_worked_out_and_stored_again(unreadable):
    assert [each.id for each in assessments.newest_assessment(unreadable.stored).findings] == ["stranded"]
    assert assessments.stored_assessment(unreadable.stored) is not None


def test_collection_goes_on_over_it(unreadable):
    unreadable.list(OBJECTS, b.node("n2"))
    assert assessments.stored_assessment(unreadable.stored).node_count == 2
