import gzip
import io
import json

import msgspec
import pytest
import yaml

from scheduling.engine.errors import InputError
from scheduling.sources.files.dumps import DUMP_COMMAND, Dump
from scheduling.sources.wire.decoding import decode_at_any_depth
from tests.support.builders import (
    container,
    deployment,
    dump_text,
    event,
    node,
    pod,
    resource,
    volume,
)

NODES = [node("n1", "gpu=true:NoSchedule", labels={"on": "yes", "rack": "010", "day": "2024-01-01"}), node("n2")]
PODS = [pod("web", "gpu=true:NoSchedule", cpu="500m", said="Kein Platz für dich"), pod("db", on="n2", namespace="data")]
JSON = json.dumps(json.loads(dump_text(NODES, PODS)), indent=4, ensure_ascii=False)
YAML = yaml.safe_dump(json.loads(JSON), allow_unicode=True)
SECRET = "hunter2-s3cret"


def read(*contents, limit=2**30):
    dump = Dump(limit=limit)
    for number, content in enumerate(contents, 1):
        dump.add_file(f"file-{number}", io.BytesIO(content.encode() if isinstance(content, str) else content))
    dump.facts()
    return dump


def refusal(*contents):
    with pytest.raises(InputError) as caught:
        read(*contents)
    return str(caught.value)


def typed_list(kind, items, api_version="v1"):
    bare = [{key: value for key, value in item.items() if key not in ("kind", "apiVersion")} for item in items]
    return {"kind": f"{kind}List", "apiVersion": api_version, "metadata": {}, "items": bare}


def as_yaml(*objects):
    return yaml.safe_dump(json.loads(dump_text(*objects)))


def read_folder(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
    return Dump().add_paths([str(folder)])


def test_a_dump_is_read_field_by_field():
    objects = read(JSON).objects
    assert [str(taint) for taint in objects.nodes["n1"].taints] == ["gpu=true:NoSchedule"]
    assert objects.nodes["n1"].allocatable == {"cpu": 4000, "memory": 16 * 2**30, "pods": 110}
    assert objects.shapes[objects.pods["default/web"].shape].requests == {"cpu": 500}
    assert objects.pods["default/web"].refusal.message == "Kein Platz für dich"
    assert objects.pods["data/db"].node == "n2"


@pytest.mark.parametrize("text", [JSON, YAML], ids=["json", "yaml"])
@pytest.mark.parametrize(
    "save",
    [
        pytest.param(lambda text: text.encode("utf-8-sig"), id="bom"),
        pytest.param(lambda text: text.replace("\n", "\r\n"), id="crlf"),
        pytest.param(lambda text: text.replace("\n", "\r\n").encode("utf-16"), id="powershell"),
        pytest.param(lambda text: f"\ufeff{text}".encode("utf-16-be"), id="utf-16-be"),
        pytest.param(lambda text: gzip.compress(text.encode()), id="gzip"),
        pytest.param(lambda text: gzip.compress(text.encode("utf-16")), id="gzipped utf-16"),
        pytest.param(lambda text: f"\n\n{text}\n\n", id="blank lines"),
        pytest.param(lambda text: f"```yaml\n{text}\n```\n", id="in a Markdown fence"),
        pytest.param(lambda text: text + text, id="appended to itself"),
    ],
)
def test_how_it_was_saved_makes_no_difference(text, save):
    assert read(save(text)).objects == read(JSON).objects


LOGS = (
    '\n==== START logs for container main of pod data/db ====\n{"kind": "Pod"\n\udcff'
    "==== END logs for container main of pod data/db ====\n"
).encode(errors="surrogateescape")
LAYOUTS = {
    "documents in a row": ["".join(map(json.dumps, NODES + PODS))],
    "a document a line": ["\n".join(map(json.dumps, NODES + PODS))],
    "a bare array": [json.dumps(NODES + PODS)],
    "typed lists": [json.dumps(typed_list("Node", NODES)) + json.dumps(typed_list("Pod", PODS))],
    "no kind anywhere": [json.dumps({"items": typed_list("", NODES + PODS)["items"]})],
    "YAML documents, some empty": ["---\n# None\n---\n" + yaml.safe_dump_all(NODES + PODS) + "---\n...\n"],
    "YAML lists with no separator": [as_yaml(NODES) + as_yaml(PODS)],
    "YAML objects with no separator": ["".join(map(yaml.safe_dump, NODES + PODS))],
    "items: null": [JSON, '{"apiVersion": "v1", "kind": "PodList", "items": null}'],
    "an empty List first": [dump_text(), JSON],
    "an empty List last": [JSON, as_yaml()],
    "the same objects in two files": [JSON, YAML],
    "unknown kinds and fields": [
        dump_text(
            [each | {"new": {"a": None}} for each in NODES],
            resource("longhorn.io/v1beta2", "Node", "other", spec={"taints": 5}),
            resource("example.com/v1", "Widget", "w", spec=[]),
            PODS,
        ).replace('"spec": []', '"spec": [1e999]')
    ],
    "logs between lists": [dump_text(NODES).encode() + LOGS + LOGS + dump_text(PODS).encode() + LOGS],
    "logs between YAML lists": [as_yaml(NODES).encode() + LOGS + as_yaml(PODS).encode()],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_how_it_is_laid_out_makes_no_difference(layout):
    assert read(*LAYOUTS[layout]).objects == read(JSON).objects


def test_the_later_version_of_an_object_counts_whichever_file_comes_first():
    old, new = node("n1", "old:NoSchedule"), node("n1", "new:NoSchedule")
    old["metadata"]["resourceVersion"], new["metadata"]["resourceVersion"] = "99", "100"
    for files in ([old, new], [new, old]):
        assert read(*map(json.dumps, files)).objects.nodes["n1"].taints[0].key == "new"


def test_a_null_field_is_absent_and_a_null_label_is_empty():
    written = pod("web", tolerations=None, affinity=None, nodeSelector={"edge": None})
    [shape] = read(dump_text(NODES, written)).objects.shapes.values()
    assert shape.tolerations == ()
    assert [(each.key, each.values) for each in shape.node_selector] == [("edge", ("",))]


def test_yaml_anchors_and_merges_are_followed():
    text = """
kind: NodeList
items: &all
- metadata: {name: n1, labels: &usual {a: x, b: y}}
- metadata: {name: n2, labels: {b: z, <<: *usual}}
"""
    assert read(text).objects.nodes["n2"].labels == {"a": "x", "b": "z"}


def test_what_a_dump_lacks_is_unknown_and_an_empty_typed_list_is_known():
    facts = read(JSON, json.dumps(typed_list("PersistentVolume", []))).facts()
    assert "PersistentVolumeClaim" in facts.unknown
    assert "PersistentVolume" not in facts.unknown
    assert facts.partial_pods == ""
    assert read(dump_text(NODES)).facts().partial_pods == "the dump has no pods"
    assert read(dump_text(NODES, PODS[1])).facts().partial_pods == "the dump has pods of one namespace only"


def test_a_must_gather_folder(tmp_path):
    dump = read_folder(
        tmp_path,
        {
            **{f"cluster-scoped-resources/core/nodes/{n['metadata']['name']}.yaml": yaml.dump(n) for n in NODES},
            "namespaces/default/core/pods.yaml": "---\n" + yaml.dump(typed_list("Pod", PODS[:1])),
            "namespaces/default/pods/web/web.yaml": yaml.dump(PODS[0]),
            "namespaces/data/pods/db/db.yaml": "# Licence\n" * 1000 + yaml.dump(PODS[1]),
            "namespaces/data/pods/db/main/main/logs/current.log": '{"kind": "Pod", "broken',
            "namespaces/data/core/secrets.yaml": yaml.dump(typed_list("Secret", [resource("v1", "Secret", "s")])),
            "audit_logs/kube-apiserver/audit.log.gz": gzip.compress(b'{"kind":"Event"}\n' * 9)[:-9],
            "event-filter.html": "<script>var data = {kind: 'Event'}</script>",
            "monitoring/empty.json": "",
            "timestamp": "2024-01-01 00:00:00",
            "core.dump": b"\x00\xd8\x00\xd8\x00",
            "._nodes.json": b"\x00\x05\x16\x07\x00",
        },
    )
    assert dump.objects == read(JSON).objects
    assert dump.summary() == (
        "Read 2 nodes and 2 pods from 6 files. "
        "Passed over 6 other files and 1 object that podfit does not read (Secret)."
    )


def test_a_support_bundle_folder(tmp_path):
    dump = read_folder(
        tmp_path,
        {
            "cluster-resources/nodes.json": typed_list("Node", NODES)["items"],
            "cluster-resources/pods/default.json": typed_list("Pod", PODS[:1]),
            "cluster-resources/pods/data.json": typed_list("Pod", PODS[1:]),
            "cluster-resources/pods/idle.json": "null",
            "cluster-resources/pods-errors.json": ["pods is forbidden"],
            "cluster-resources/services/data.json": [{"metadata": {"name": "db"}, "spec": {}}],
            "cluster-resources/resources.json": [{"groupVersion": "v1", "resources": [{"kind": "Pod"}]}],
            "cluster-info/cluster_version.json": {"info": {"gitVersion": "v1.34.3"}},
            "version.yaml": "apiVersion: troubleshoot.sh/v1beta2\nkind: SupportBundle\n",
        },
    )
    assert dump.objects == read(JSON).objects
    assert dump.summary() == (
        "Read 2 nodes and 2 pods from 5 files. "
        "Passed over 4 other files and 2 objects that podfit does not read (no kind and SupportBundle)."
    )


def test_a_sonobuoy_folder(tmp_path):
    files = {
        "resources/cluster/core_v1_nodes.json": dump_text(NODES),
        "resources/ns/default/core_v1_pods.json": dump_text(PODS[0]),
        "resources/ns/data/core_v1_pods.json": dump_text(PODS[1]),
        "podlogs/data/db/logs/main.txt": '{"kind": "Pod"} was logged\n',
        "hosts/n1/configz.json": {"kubeletconfig": {"kind": "KubeletConfiguration"}},
        "plugins/e2e/sonobuoy_results.yaml": "name: e2e\nstatus: passed\nitems:\n- name: junit\n  status: passed\n",
    }
    assert read_folder(tmp_path, files).objects == read(JSON).objects


def test_in_a_folder_any_extension_will_do(tmp_path):
    files = {"nodes.txt": as_yaml(NODES).encode("utf-16"), "pods": gzip.compress(dump_text(PODS).encode())}
    assert read_folder(tmp_path, files).objects == read(JSON).objects


@pytest.mark.parametrize(
    ("name", "content"), [("pods.json", ""), ("core_v1_pods.json", '{\n "api'), ("more.txt", JSON[:900])]
)
def test_in_a_folder_a_broken_dump_is_not_passed_over(tmp_path, name, content):
    with pytest.raises(InputError, match=f"{name}: it is (empty|cut short)"):
        read_folder(tmp_path, {"nodes.json": dump_text(NODES), name: content})


def test_a_folder_with_no_nodes_is_named(tmp_path):
    with pytest.raises(InputError, match=f"no nodes in {tmp_path}, "):
        read_folder(tmp_path, {"pods.json": dump_text(PODS)}).facts()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "it is empty"),
        (" \r\n".encode("utf-16"), "it is empty"),
        (dump_text(PODS), "no nodes in"),
        (dump_text(), "no nodes in"),
        (JSON[:-40], "cut short"),
        (gzip.compress(JSON.encode())[:-30], "gzip data is damaged or cut short"),
        (JSON.encode("utf-16")[:-1], "not text, or is cut short"),
        (JSON.encode() + LOGS[:70], "cut short in the middle of a container's logs"),
        (JSON.encode("latin-1"), "UTF-8"),
        ('{"kind": "List",\n"items": [,]}', "not valid JSON: line 2"),
        ("NAME   STATUS   ROLES\nn1     Ready    <none>\n", "kubectl's table"),
        ("NAMESPACE   NAME   READY\nshop   web   1/1\n", "kubectl's table"),
        ("Name:               n1\nRoles:              <none>\n", "kubectl describe"),
        ("error: You must be logged in to the server (Unauthorized)\n", "an error message from kubectl"),
        ("{{- if .Values.on }}\nkind: Node\n{{- end }}\n", "Helm template"),
        ('kind: Node\nmetadata:\n  name: {{ include "a.name" . }}\n', "Helm template"),
        ("kind: Node\nnote: '{{ .Labels.pod }}'\nspec: [", "not valid YAML"),
        (b"PK\x03\x04rest", "the archive is damaged"),
        (b"\x89PNG\r\n\x1a\n", "not JSON or YAML"),
        ("kind:\xa0Node\nmetadata: {name: n1}\n", "a no-break space near it"),
        ("kind: Node\nspec:\n\xa0\xa0taints: []\n", "line 3 is indented with no-break spaces"),
        ("kind: Node\nspec:\n\ttaints: []\n", "indent with spaces, not tabs"),
        ("Some notes.", "no Kubernetes objects"),
        ('{"a": 1}', "no Kubernetes objects"),
        (yaml.safe_dump(node("n1")) + "---\nkind: Node\nmetadata:\n", "cut short, as its last object"),
        (yaml.safe_dump(node("n1")) + "---\nkind: Pod\nmetadata:\n  name: web\n", "it has no containers"),
        ("kind: Node\nmetadata: {name: n1}\nspec:\n  taints:\n  - key: a\n    effect: NoSch", "cut short"),
    ],
)
def test_bad_input_is_named_with_its_cause_and_the_cure(content, cause):
    message = refusal(content)
    assert "file-1" in message
    assert cause in message
    assert DUMP_COMMAND in message


def test_a_file_with_no_objects_is_refused_beside_one_that_had_other_kinds():
    assert "file-2" in refusal(dump_text(NODES, resource("v1", "Secret", "s")), '{"a": 1}')


@pytest.mark.parametrize("before", ["", as_yaml(NODES)], ids=["alone", "appended"])
def test_a_yaml_list_cut_anywhere_is_refused(before):
    text = as_yaml(NODES[1], PODS[1])
    for end in range(len("apiVersion: v"), len(text.rstrip())):
        assert "file-1" in refusal(before + text[:end])


@pytest.mark.parametrize(
    "content",
    [
        f"kind: Secret\npassword: {SECRET}: x\n",
        f"kind: Secret\npassword: *{SECRET}\n",
        f"kind: Secret\npassword: !{SECRET}!x y\n",
        f'kind: Secret\npassword: "{SECRET}\n',
        f'{{"kind": "Secret", "password": {SECRET}}}',
        f'{{"kind": "Secret", "items": "{SECRET}"}}',
        f"password: {SECRET}\xff".encode("latin-1"),
    ],
)
def test_no_message_quotes_the_file(content):
    assert SECRET not in refusal(content)


def test_an_object_that_cannot_be_read_is_named_without_being_quoted():
    assert read(dump_text(NODES, pod("web", tolerations=SECRET))).summary() == (
        "Read 2 nodes and 1 pod from 1 file. "
        "Pod default/web cannot be read: spec.tolerations is text where a list belongs."
    )


def test_a_misspelt_kind_is_read_as_the_kind_that_it_means():
    assert read(dump_text(NODES[0], NODES[1] | {"kind": "NODE"}, PODS)).objects == read(JSON).objects


def test_only_what_scheduling_reads_is_kept():
    main = container(env=[{"name": SECRET, "value": SECRET}], command=[SECRET], args=[SECRET], image=SECRET)
    spec = {"containers": [main], "initContainers": [main], "volumes": [{"name": "v", "iscsi": {"iqn": SECRET}}]}
    noted = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": SECRET}}
    status = {"message": SECRET, "containerStatuses": [{"state": {"waiting": {"message": SECRET}}}]}
    dump = read(
        dump_text(
            NODES[0] | {"metadata": {"name": "n1", **noted}},
            pod("web", status=status, **spec, **noted),
            deployment("web", **spec, **noted),
            volume("v", driver=None, csi={"driver": "d", "volumeHandle": SECRET, "volumeAttributes": {"k": SECRET}}),
            event("web", "Failed", SECRET, source="kubelet"),
            resource("v1", "Secret", SECRET, "default", stringData={"password": SECRET}),
            resource("v1", "ConfigMap", SECRET, "default", data={"password": SECRET}),
        )
    )
    assert dump.objects.pods.keys() == {"default/web"}
    assert SECRET not in msgspec.json.encode((dump.objects, dump.facts(), dump.summary())).decode()


def test_what_the_api_server_accepts_but_the_store_could_not_hold_is_tamed():
    odd = pod("web", memory="7Ei", cpu="1e15", said="a\0b", status={"phase": "Odd"})
    helm = {"meta.helm.sh/release-name": "a\0b"}
    objects = read(dump_text(NODES, odd, deployment("web", annotations=helm))).objects
    assert objects.pods["default/web"].refusal.message == "a\ufffdb"
    assert objects.pods["default/web"].phase == "Unknown"
    assert objects.controllers["Deployment/default/web"].managed_by == "Helm release a\ufffdb"
    assert objects.shapes[objects.pods["default/web"].shape].requests["memory"] > 2**52
    assert msgspec.msgpack.decode(msgspec.msgpack.encode(objects), type=type(objects)) == objects


def served(objects):
    return [each | {"metadata": each["metadata"] | {"uid": each["metadata"]["name"]}} for each in objects]


def test_manifests_in_a_dumps_folder_are_no_part_of_the_cluster(tmp_path):
    files = {
        "a-test-pod.yaml": yaml.dump(pod("never-applied")),
        "chart/templates/web.yaml": "kind: Pod\nmetadata:\n  name: {{ .Release.Name }}\n",
        "nodes.json": dump_text(served(NODES)),
        "patch.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\n",
        "pods.json": dump_text(served(PODS)),
    }
    dump = read_folder(tmp_path, files)
    assert dump.objects == read(files["nodes.json"], files["pods.json"]).objects
    assert dump.summary() == (
        "Read 2 nodes and 2 pods from 2 files. "
        "Passed over 3 hand-written files (a-test-pod.yaml, web.yaml and patch.yaml): judge a manifest with explain -f."
    )


def test_beside_hand_written_nodes_every_file_counts(tmp_path):
    files = {"nodes.yaml": as_yaml(NODES), "db.yaml": yaml.dump(served(PODS)[1]), "web.yaml": yaml.dump(PODS[0])}
    assert read_folder(tmp_path, files).summary() == "Read 2 nodes and 2 pods from 3 files."


@pytest.mark.parametrize(
    "wrapping", [b"{%b}", b"{\n%b\n}\n", b"%bCluster info dumped to standard output\n"], ids=["tight", "loose", "old"]
)
def test_what_is_wrapped_around_a_cluster_info_dump_makes_no_difference(wrapping):
    stream = json.dumps(typed_list("Node", NODES), indent=4) + json.dumps(typed_list("Pod", PODS), indent=4)
    assert read(wrapping % (stream.encode() + LOGS)).objects == read(JSON).objects
    assert "cut short" in refusal(wrapping % (stream.encode() + LOGS[:70]))


def test_a_dump_with_capitalised_keys_is_refused_for_that(tmp_path):
    old = {"selfLink": "/api/v1/nodes", "resourceVersion": "7", "Items": [{"name": "n1", "Spec": {"Taints": None}}]}
    assert "its keys are capitalised" in refusal(json.dumps(old, indent=2))
    with pytest.raises(InputError, match="its keys are capitalised"):
        read_folder(tmp_path, {"nodes.json": old})


@pytest.mark.parametrize("depth", [600, 3000])
@pytest.mark.parametrize("spec", [{}, {"priority": None}, {"priority": "high"}])
def test_how_deep_an_objects_managed_fields_go_makes_no_difference(depth, spec):
    written = pod("odd", **spec)
    written["metadata"]["managedFields"] = "FIELDS"
    text = dump_text(NODES, written, PODS)
    deep = text.replace('"FIELDS"', '{"f:\\"}":' * depth + "{}" + "}" * depth)
    assert read(deep).objects == read(text).objects
    assert len(decode_at_any_depth(deep.encode(), dict)["items"]) == 5


def test_only_versions_that_are_numbers_are_given_for_nodes():
    nodes = [node("numbered"), node("odd"), node("bare")]
    nodes[0]["metadata"]["resourceVersion"] = "42"
    nodes[1]["metadata"]["resourceVersion"] = "4a"
    assert read(dump_text(nodes)).versions() == {"numbered": 42}


@pytest.mark.parametrize(
    ("pods_by_namespace", "is_partial"),
    [({"default": 1, "kube-system": 1}, True), ({"default": 1, "kube-system": 1, "kube-public": 0}, False)],
)
def test_a_cluster_info_dump_is_partial_unless_it_took_all_namespaces(pods_by_namespace, is_partial):
    lists = [{"kind": "NodeList", "apiVersion": "v1", "items": [node("n")]}]
    for name, pods in pods_by_namespace.items():
        lists.append({"kind": "ReplicationControllerList", "apiVersion": "v1", "items": []})
        lists.append({"kind": "PodList", "apiVersion": "v1", "items": [pod("p", namespace=name)] * pods})
    facts = read("\n".join(map(json.dumps, lists))).facts()
    assert ("--all-namespaces" in facts.partial_pods) == is_partial


def test_one_pod_a_document_is_not_taken_for_a_partial_dump():
    objects = [node("n"), pod("a", namespace="one"), pod("b", namespace="two")]
    assert not read("\n".join(map(json.dumps, objects))).facts().partial_pods
