"""Seeded damage to good files: the only ways out are an InputError, or objects that can be stored and judged."""

import copy
import io
import json
import random

import msgspec
import pytest
import yaml
from msgspec.structs import replace

from scheduling.engine.diagnosis.diagnose import diagnose_pods
from scheduling.engine.errors import InputError
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.release import diagnose_manifest
from scheduling.sources.files.dumps import Dump
from scheduling.sources.files.manifests import read_manifests
from tests.support import builders as b

ROUNDS = 1000
PLACEMENT = {
    "affinity": b.node_affinity("cores Gt 2") | b.apart_from("web"),
    "topologySpreadConstraints": b.spread("web", minDomains=2),
    "priority": 5,
    "cpu": "1",
    "memory": "1Gi",
    "port": 80,
    "claims": ["data"],
}
WORKLOADS = [
    b.pod("web", "gpu=true:NoExecute:30", labels={"app": "web"}, said="0/1 nodes are available", **PLACEMENT),
    b.deployment("api", "gpu:NoExecute:30", selector={"a": "b"}, **PLACEMENT),
    b.cron_job("nightly", "*"),
    b.claim("data", "disk"),
    b.resource("node.k8s.io/v1", "RuntimeClass", "kata", overhead={"podFixed": {"cpu": "1"}}),
]
CLUSTER = [
    b.node("n1", b.taint("gpu=true:NoExecute", age=5), zone="a", labels={"cores": "4"}),
    b.pod("db", on="n1", owner="DaemonSet/db", cpu="1"),
    b.volume("disk", f"{b.ZONE} In a"),
    b.csi_node("n1", 5),
    b.storage_class("fast"),
    b.node_pool("spot", "spot:NoSchedule", requirements=["cores Gte 2"]),
    b.event("web", "NotTriggerScaleUp", "No."),
    *WORKLOADS,
]
ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 1e308, 2**31, 2**63, 2**64, -(2**64), 10**40, [], {}, [None], [[]], [{}], {"a": None}),
    *("", "x", "a\0b", "\ud800", "\x1b[2J", "-5", "9Ei", "1e999", "9" * 5000, "²", "a/b/c"),
    *("9999-12-31T23:59:59-23:59", "0001-01-01T00:00:00+23:59"),
]
ODD_BYTES = [b"", b"\0", b"\xff", b"\xed\xa0\x80", b'"', b"{", b"]", b": ", b"\n", b"\n- ", b"&a ", b"*a", b"\\", b"!!"]


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def damaged(objects, dice):
    document = json.loads(b.dump_text(objects))
    for holder, key in dice.sample(list(places(document)), dice.randint(1, 2)):
        holder[key] = copy.deepcopy(dice.choice(ODD_VALUES))
    data = json.dumps(document).encode()
    if dice.random() < 0.2 and b"ud800" not in data:
        data = yaml.dump(document, Dumper=yaml.CSafeDumper).encode()
    if dice.random() < 0.3:
        start = dice.randrange(len(data))
        data = data[:start] + dice.choice(ODD_BYTES) + data[start + dice.choice([0, 1, 20, len(data)]) :]
    return io.BytesIO(data)


def read_and_judge_dump(dice):
    dump = Dump()
    dump.add_file("dump", damaged(CLUSTER, dice))
    cluster = Cluster.of(dump.objects, dump.facts())
    return dump.objects, diagnose_pods(cluster, list(cluster.objects.pods.values()), b.NOW)


def read_and_judge_manifest(dice):
    manifest = read_manifests([("manifest", damaged(WORKLOADS, dice))], "default")
    judgement = diagnose_manifest(b.cluster(CLUSTER), manifest)
    if judgement.mistakes:
        raise InputError(judgement.mistakes[0])
    return replace(manifest, field_lines={}), judgement


@pytest.mark.parametrize("attempt", [read_and_judge_dump, read_and_judge_manifest])
def test_damaged_files_are_refused_or_give_what_can_be_stored(attempt):
    refused = 0
    for seed in range(ROUNDS):
        try:
            result = attempt(random.Random(seed))
            msgspec.msgpack.encode(result)
            assert b"\\u0000" not in msgspec.json.encode(result)
        except InputError:
            refused += 1
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert 0.05 < refused / ROUNDS < 0.95
