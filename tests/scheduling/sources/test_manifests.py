import io
import json

import pytest
import yaml

from scheduling.engine.errors import InputError
from scheduling.engine.indexes.owners import POD_SPEC_PATHS
from scheduling.sources.files.manifests import read_manifests
from tests.support.builders import claim, deployment, dump_text, pod, workload


def read(text):
    return read_manifests([("app.yaml", io.BytesIO(text.encode()))], "usual")


def refusal(text):
    with pytest.raises(InputError) as caught:
        read(text)
    return str(caught.value)


def web_with(pod_spec_line):
    return f"""\
kind: Service
---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: web}}
spec:
  template:
    spec:
      containers: [{{name: main}}]
      {pod_spec_line}
"""


@pytest.mark.parametrize("kind", POD_SPEC_PATHS)
def test_every_workload_kind_is_read(kind):
    written = pod("web", "gpu:NoSchedule") if kind == "Pod" else workload(kind, "web", "gpu:NoSchedule")
    if kind == "ReplicationController":
        written["apiVersion"] = "v1"
        written["spec"]["selector"] = {"app": "web"}
    [found] = read(yaml.dump(written)).workloads
    assert (found.kind, found.name, found.template.tolerations[0].key) == (kind, "web", "gpu")


def test_the_usual_namespace_is_only_for_objects_that_name_none():
    manifest = read(dump_text(deployment("a", namespace="own"), pod("b", namespace=None), claim("c", namespace=None)))
    assert [(each.namespace, each.template.namespace) for each in manifest.workloads] == [("own",) * 2, ("usual",) * 2]
    assert list(manifest.supporting.claims) == ["usual/c"]


def test_a_generated_name_stands_for_the_name():
    assert read(json.dumps(pod("") | {"metadata": {"generateName": "run-"}})).workloads[0].name == "run-"


@pytest.mark.parametrize(
    ("line", "place", "cure"),
    [
        ("tolerations: [{key: a, operator: Exist}]", "tolerations[0].operator", "write Exists"),
        ("tolerations: [{key: a, operator: Equals}]", "tolerations[0].operator", "write Equal"),
        ("tolerations: [{key: a, effect: NO_SCHEDULE}]", "tolerations[0].effect", "write NoSchedule"),
        ("tolerations: [{key: a, effect: PrefereNoSchedule}]", "tolerations[0].effect", "write PreferNoSchedule"),
        ("tolerations: [{key: a, value: true}]", "tolerations[0].value", 'write "true"'),
        ("tolerations: [{key: a, operator: Exists, value: b}]", "tolerations[0]", "drop the value"),
        ("tolerations: {key: a}", "tolerations", "is not a list"),
        ("initContainers: [{tolerations: []}]", "initContainers[0].tolerations", "wrong level"),
        ("hostNetwork: 'true'", "hostNetwork", "is text where true or false belongs"),
        ("priority: 99999999999", "priority", "is not valid"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_place(line, place, cure):
    message = refusal(web_with(line))
    assert message.startswith(f"app.yaml, document at line 3: Deployment web: spec.template.spec.{place}")
    assert cure in message


def test_a_misspelt_kind_does_not_slip_past():
    [mistake] = read(dump_text(pod("a"), deployment("b") | {"kind": "deployment"})).mistakes
    assert "no kind 'deployment': write Deployment" in mistake


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("tolerations: [{key: a, operator: Exist}]", "write Exists"),
        ("priority: high", "where a whole number belongs"),
        ("tolerations: [{key: a}", "not valid YAML, or is cut short: line 13"),
        ('schedulerName: "open', "not valid YAML, or is cut short: line 13"),
        ("\tpriority: 1", "not valid YAML, or is cut short: line 12"),
    ],
)
def test_a_mistake_costs_only_its_own_document(line, words):
    before, after = (json.dumps(deployment(name)) + "\n" for name in ("before", "after"))
    manifest = read(f"--- {before}---\n{web_with(line)}---\n{after}")
    assert [each.name for each in manifest.workloads] == ["before", "after"]
    [mistake] = manifest.mistakes
    assert words in mistake


def test_a_file_that_cannot_be_used_costs_only_itself():
    files = {"empty.yaml": "", "web.yaml": web_with("")}
    manifest = read_manifests([(name, io.BytesIO(text.encode())) for name, text in files.items()], "usual")
    assert [each.name for each in manifest.workloads] == ["web"]
    assert manifest.mistakes == ["Cannot use empty.yaml: it is empty."]


def test_a_claim_with_a_mistake_is_not_taken_for_missing():
    manifest = read(dump_text(claim("data", namespace=None, size="big"), deployment("web")))
    assert (list(manifest.supporting.claims), len(manifest.mistakes)) == (["usual/data"], 1)


def test_a_pods_mistake_is_placed_in_the_pod():
    assert ": Pod web: spec.hostNetwork is text" in refusal(yaml.dump(pod("web", hostNetwork="yes")))


def test_all_mistakes_are_named_at_once_up_to_a_screenful():
    lines = refusal("---\n".join([web_with("tolerations: {key: a}")] * 60)).splitlines()
    assert (len(lines), lines[-1]) == (51, "And 10 more mistakes.")


@pytest.mark.parametrize("line", ["nodeSelector: {{ toYaml .Values.on }}", "nodeSelector: {a: '{{ .Values.pool }}'}"])
def test_an_unrendered_template_is_refused_even_where_it_is_valid_yaml(line):
    assert "run helm template first" in refusal(web_with(line))


def test_braces_that_scheduling_does_not_read_are_fine():
    assert len(read(yaml.dump(deployment("web", annotations={"alert": "{{ .Values.x }}"}))).workloads) == 1


def test_a_manifest_with_nothing_to_judge_is_refused():
    assert "no pod or workload in app.yaml" in refusal("kind: Service\n")
    assert "containers under spec.template.spec" in refusal("kind: Deployment\nmetadata: {name: web}\n")
