"""Databases hold these bytes. If a test here fails, raise the format's number and keep reading the old one."""

import zlib
from base64 import b64decode

import msgspec
import pytest

from scheduling.engine.errors import Conflict
from scheduling.engine.history.taint_changes import Departed, Newcomer
from scheduling.engine.model.delta import Delta, Facts
from scheduling.engine.model.taints import Taint
from scheduling.sources.wire.kinds import KINDS
from scheduling.store import codec
from scheduling.store.history.writer import HistoryMemory
from scheduling.store.snapshots import bodies
from tests.support import builders as make

BODY = """
AXgBpVXNbttGEBbQoAjQQ9+g0BPQshTbSoECPcRF3YNj1Al6FEbcobzQcpfZXcp2TqHsAL3qDVqLIm3JSh0USAP46B5bFz324mfouafOUpJ/INtIUQgE
xN3h/HzzzTd7/Si2F6VPBlIxNMmBXPw+lRAi/cl9jWCRnbe/fvUqE9BEYbrv2nETtUSLxuNqYUsZOzU/xbbxIISXSsK28XwVLjifLa3iqN+K4hEIoXyw
0BS41/ej+PdPf8hCDJXe/aNUKj2gp5RGihmZWeDSmt5ev4277tNBB0SMqdUxZhgE6Nvhutr0t5DFAoeFNbIG2ORnMv7CmX1+dX/eXvvz1wGVwnbPDiOt
KHxokuMn3LQ3NBoTa+xmxoKNTfqMPh0YLn0sii7S6Q4ZBhALu8CaF6WPj1y5JgIf8+n5BC/WzMl5wAW+r2EN2GItwCXWXFqsY61SWXm8Ul9JHR43gF07
+zvzBfDQ9JLCTcoIoNEs4DbeE7FPt5chq4/xEdahuhRUq/WgXlthy9UaVnAQbYHBfAMl47J11VEKnGsMYgNif1r84CsQBjMCyig5fi7NBF/XrpwqNtDC
XyoLi+WCKGXQWIYOcKKFuISMvDqEHQimeycMF6WH8yAO1LZE3U3bXLLRJnWDkhObaGfgjqwSqMFyJU3v9YwYhypyh0oPVl/EIOZ5crSuVnfQjy2+vXKw
ib6SzHw2dKU0LGoH/0kI1t9a3YkcJ4ooBf1SojNehjlYk1nBRdP7EYbkxXEPtel1J90L6fWNxhcxGtsIuRDcJI7qv/1zOD2dvQ8ipYniXaKYths5MObi
5hWv+I1BWt6AIOCS293e3rFVkRKqtdugibhjBA8NCpoMpadzA1F0W96ONsNLDpvejMXv76LQRemj+XZdr33KXFd7Zgg+YL3ujYRPZ9l7N8WjgPbDsx45
vLUSxAOTvHuCkVC7IUqay+l8UmX7BYGGV5fzqRedcigcWgwjQUy7KD2YN5sKXtInHJ31uCDLzWzvk7xbsSd5ugO5ay1JZi1JZjmc3sQtRAtOJzzXxplx
hh3CwiR/la/B4UllreatFkHmg8A48pYr+31S2esaM535t+vKPpsYbzrj59Fs7sfrqhwpJcoBt8Y7AFto6mR83DmRmirrHjuOc42uKVP1vmd8/pvKT2Uy
OZ5V5wDYzzpKxCGmjMT8TZOko0FrJxK0ndjZMfg+jVQjpCE3vfG3xMvvNLf4lNQ9Nfwlnn9JGyefeDBJ4eP1/5SED4uZMc07qE9c1h7ugMvY7ctsCyQT
eBJAvYo1XGkuL0F1uRL8ZGiqSX4btCqMoS2dBmBsd0RS2+FOq27xNd4G6lUjULpB3T478g1vFMrtVjwRi4d0ncyl8DBtkbukWHy9S44owQYB+Nbs5ZS3
i5h3Fr3aI6+Wu5nEHZtSLiyPZVuSjif9b1TziEI3OWMo/wVZCp/T
"""
MEMORY = """
AXgBjY7BEcIgFER70j68WEAGYZMwEj4DH6NHjQ3YgsGYaBk2JumA287svjc7LBa9pA4+XJ92c59xdpAM9RjGIy5j4+LrJExEYh8xoa5z+9nRXrZQ0SAZ
Cly4XQ7kbdVrbguBrw5VYOFZ2+Y3K7gcofLP7S05IrO+m1hoy6HQ+EbnWGfHihYyf99BhJk=
"""
GPU = Taint("gpu", "true", "NoSchedule")


def objects():
    placement = {"affinity": make.node_affinity("zone In a") | make.apart_from("web"), "cpu": "250m", "port": 80}
    return make.cluster(
        make.node("n1", make.taint(str(GPU), age=60), pool="gpu", conditions={"DiskPressure": "True"}),
        make.pod("db", "gpu=true:NoExecute:30", on="n1", claims=["data"], owner="StatefulSet/db", **placement),
        make.pod("web", said="0/1 nodes are available", topologySpreadConstraints=make.spread("web")),
        make.deployment("web", pool="gpu"),
        make.namespace("default"),
        make.claim("data", "disk"),
        make.volume("disk", "zone In a"),
        make.storage_class("fast"),
        make.csi_node("n1", 8),
        make.node_pool("gpu", str(GPU), requirements=["zone In a"]),
        make.event("web", "NotTriggerScaleUp", "No pool fits."),
    ).objects


def delta():
    return Delta(objects(), {"pods": ["default/old"]}, Facts("v1.34.3", "prod", {"Job": "forbidden"}))


def memory():
    return HistoryMemory({"n2": Newcomer([GPU], [GPU], [GPU], True)}, {"n3": Departed("gpu", [GPU])}, {"gpu": [GPU]})


def test_a_body_of_format_1_decodes():
    """Fields that were added since have their defaults, so pods are compared by what the body had."""
    stored, today = codec.decode(b64decode(BODY), Delta), delta()
    assert (stored.gone, stored.facts) == (today.gone, today.facts)
    for table in ("nodes", "volumes", "node_pools", "events"):
        for key, item in stored.put.table(table).items():
            assert msgspec.to_builtins(item).items() <= msgspec.to_builtins(today.put.table(table)[key]).items()
        assert stored.put.table(table).keys() == today.put.table(table).keys()
    assert stored.put.claims["default/data"].bound
    for key, pod in today.put.pods.items():
        old = stored.put.pods[key]
        assert (old.node, old.claims, old.refusal) == (pod.node, pod.claims, pod.refusal)
        for field in ("owner", "tolerations", "node_terms", "anti_affinity", "spread", "requests", "ports"):
            assert getattr(stored.put.shapes[old.shape], field) == getattr(today.put.shapes[pod.shape], field)


def test_a_memory_of_format_1_decodes():
    assert codec.decode(b64decode(MEMORY), HistoryMemory) == memory()


def test_a_newer_format_is_refused():
    with pytest.raises(Conflict, match="needs a newer podfit"):
        codec.decode(b"\x02" + b64decode(BODY)[1:], Delta)


def test_a_kind_that_podfit_learns_later_is_unknown_in_every_earlier_body(monkeypatch):
    earlier = [b64decode(BODY), bodies.encode_delta(delta())]
    monkeypatch.setitem(KINDS, "Widget", KINDS["Node"])
    for body in earlier:
        unknown = bodies.decode_delta(body).facts.unknown
        assert (unknown["Job"], "Node" in unknown) == ("forbidden", False)
        assert "did not read them" in unknown["Widget"]
    assert "Widget" not in bodies.decode_delta(bodies.encode_delta(delta())).facts.unknown


@pytest.mark.parametrize("field", [b"tolerations", b"taints", b"claims", b"unknown", b"effect"])
def test_a_field_under_another_name_is_refused_and_never_taken_for_its_default(field):
    packed = zlib.decompress(b64decode(BODY)[1:])
    assert field in packed
    renamed = b"\x01" + zlib.compress(packed.replace(field, field.upper()))
    with pytest.raises(Conflict, match="unknown field"):
        bodies.decode_delta(renamed)
