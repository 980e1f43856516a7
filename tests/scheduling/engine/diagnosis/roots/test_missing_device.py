import msgspec
import pytest

from tests.support.agents import agent, explain_to_a_team
from tests.support.builders import node, pod
from tests.support.questions import explain, table

GPU = "nvidia.com/gpu"
GENERAL = node("general-1", pool="general")
ML = node("ml-1", "dedicated=ml:NoSchedule", pool="ml", labels={"accelerator": "a100"})
LOGS = agent("fluent-bit", on=["general-1"])
PCI = "feature.node.kubernetes.io/pci-10de.present"


def app(resource=GPU, **more):
    return pod("app", "dedicated", needs={resource: "1"}, **more)


PLUGINS = {
    "by its vendor": (GPU, "nvidia-device-plugin-daemonset", None, False),
    "by a vendor run together": ("amd.com/gpu", "amdgpu-device-plugin", None, False),
    "by its mount": ("habana.ai/gaudi", "habanalabs-k8s", "/var/lib/kubelet/device-plugins", False),
    "by the device alone": ("aws.amazon.com/neuron", "neuron-device-plugin", None, True),
    "by a short name": (GPU, "nvidia-plugin", None, False),
    "by the end of its vendor's": ("kubevirt.io/vgpu", "virt-handler", "/var/lib/kubelet/device-plugins", False),
    "with no telling name": ("example.com/fpga", "device-plugin", None, True),
}


@pytest.mark.parametrize(("resource", "name", "mounts", "is_guess"), **table(PLUGINS))
def test_a_device_plugin_that_skips_the_pool_is_named_and_patched(resource, name, mounts, is_guess):
    exporter = agent("nvidia-dcgm-exporter", on=["general-1"])
    diagnosis = explain(GENERAL, ML, LOGS, exporter, agent(name, on=["general-1"], mounts=mounts), app(resource))

    assert diagnosis.cause.behind == f"DaemonSet/system/{name}"
    assert f"Node ml-1 offers no {resource}" in diagnosis.cause.text
    assert "does not tolerate dedicated=ml:NoSchedule" in diagnosis.cause.text
    assert ("probably" in diagnosis.cause.text) == is_guess
    [fix] = diagnosis.fixes
    assert (fix.checked, fix.opens, fix.patches) == (True, ["ml-1"], diagnosis.cause.behind)
    assert f"patch daemonset {name}" in fix.commands[0]
    assert "cannot see what it will then advertise" in fix.notes[0]


STATES = {
    "crashing": ({"down": ["ml-1"]}, "down (CrashLoopBackOff)", "logs nvidia-device-plugin-ml-1"),
    "too large": ({"pending": ["ml-1"], "cpu": "9"}, "Pending: on node ml-1", ""),
    "running": ({"on": ["ml-1"]}, "which is running", "logs nvidia-device-plugin-ml-1"),
    "selecting": ({"selector": {"gpu": "on"}}, "selects nodes with gpu=on", "label nodes ml-1 gpu=on"),
}


@pytest.mark.parametrize(("how", "words", "command"), **table(STATES))
def test_the_state_of_the_plugins_pod_is_given(how, words, command):
    diagnosis = explain(GENERAL, ML, agent("nvidia-device-plugin", "*", **how), app())

    assert words in diagnosis.cause.text
    assert command in " ".join(diagnosis.fixes[0].commands)
    assert diagnosis.fixes[0].patches == "DaemonSet/system/nvidia-device-plugin"


def test_the_labeller_of_the_plugin_is_followed_and_its_slip_corrected():
    plugin = agent("nvidia-device-plugin", "*", selector={PCI: "true"}, namespace="gpu-team")
    labeller = agent("node-feature-discovery-worker", "dedicated=ML:NoSchedule", on=["general-1"])
    diagnosis = explain(GENERAL, ML, LOGS, plugin, labeller, app())

    assert diagnosis.cause.behind == "DaemonSet/system/node-feature-discovery-worker"
    assert "gpu-team" not in diagnosis.cause.text
    assert '[{"key":"dedicated","operator":"Exists","effect":"NoSchedule"}]' in diagnosis.fixes[0].commands[0]


def test_a_toleration_that_another_pool_needs_is_kept():
    infra = node("infra-1", "dedicated=infra:NoSchedule")
    diagnosis = explain(infra, ML, agent("nvidia-device-plugin", "dedicated=infra:NoSchedule"), app())

    assert '"value":"infra"' in diagnosis.fixes[0].commands[0]
    assert '"value":"ml"' in diagnosis.fixes[0].commands[0]


def test_a_pool_that_the_pod_only_asks_for_is_not_said_to_have_the_hardware():
    plain = node("ml-1", "dedicated=ml:NoSchedule", pool="ml")
    diagnosis = explain(GENERAL, plain, agent("nvidia-device-plugin", on=["general-1"]), app())

    assert "probably" in diagnosis.cause.text
    assert diagnosis.cause.behind


SKIPS = agent("nvidia-device-plugin", on=["general-1"])
SILENT = {
    "only a log agent skips the pool": [GENERAL, ML, LOGS, app()],
    "another vendor's plugin skips it": [GENERAL, ML, SKIPS, app("amd.com/gpu")],
    "the pod does not tolerate the pool either": [GENERAL, ML, SKIPS, pod("app", needs={GPU: "1"})],
    "no node has the hardware": [GENERAL, SKIPS, app()],
    "the GPUs are all in use": [
        node("gpu-1", has={GPU: "1"}),
        node("batch-1", "dedicated=batch:NoSchedule"),
        agent("nvidia-device-plugin", on=["gpu-1"]),
        pod("other", on="gpu-1", needs={GPU: "1"}),
        app(),
    ],
    "the node offers it in slices": [
        node("ml-1", "dedicated=ml:NoSchedule", has={"nvidia.com/mig-1g.5gb": "7"}),
        agent("nvidia-device-plugin", "*", on=["ml-1"]),
        app(),
    ],
}


@pytest.mark.parametrize("objects", **table(SILENT))
def test_no_daemon_set_is_blamed(objects):
    assert explain(*objects).cause.behind == ""


def test_a_limited_viewer_is_told_what_is_wrong_and_no_name():
    diagnosis = explain_to_a_team(GENERAL, ML, agent("nvidia-device-plugin", "*", down=["ml-1"]), app())

    assert "its device plugin has a pod that is down" in diagnosis.cause.text
    assert b"nvidia-device-plugin" not in msgspec.json.encode(diagnosis)


LABELLERS = {
    "from the catalogue": (PCI, "nfd-worker", ["general-1"]),
    "by its name": ("acme.io/rack", "acme-node-labeller", ["general-1"]),
    "by its vendor, running nowhere": ("katacontainers.io/kata-runtime", "kata-deploy", []),
}


@pytest.mark.parametrize(("label", "name", "on"), **table(LABELLERS))
def test_a_label_that_the_pod_selects_is_followed_to_its_labeller(label, name, on):

    diagnosis = explain(GENERAL, ML, LOGS, agent(name, on=on), pod("app", "dedicated", selector={label: "true"}))

    assert diagnosis.cause.behind == f"DaemonSet/system/{name}"
    assert f"lacks the label {label}" in diagnosis.cause.text


@pytest.mark.parametrize("label", ["disktype", "acme.io/rack", "eks.amazonaws.com/nodegroup"])
def test_a_label_that_people_set_has_no_labeller(label):
    others = [LOGS, agent("nfd-worker", on=["general-1"]), agent("eks-pod-identity-agent", on=["general-1"])]
    assert explain(GENERAL, ML, others, pod("app", "dedicated", selector={label: "x"})).cause.behind == ""


def test_a_plugin_that_crashes_for_want_of_the_driver_is_followed_to_its_installer():
    plugin = agent("nvidia-device-plugin", "*", down=["ml-1"])
    diagnosis = explain(GENERAL, ML, plugin, agent("nvidia-driver-installer"), app())

    assert diagnosis.cause.behind == "DaemonSet/system/nvidia-driver-installer"
    assert "probably" in diagnosis.cause.text


def test_hardware_with_no_plugin_at_all_is_not_answered_with_more_nodes():
    diagnosis = explain(node("n1", labels={"gpu": "true"}), LOGS, app())

    assert "finds no device plugin" in diagnosis.cause.text
    assert "install its driver and device plugin" in diagnosis.fixes[0].text
    assert "device plugin" not in explain(node("n1", labels={"gpu": "false"}), app()).cause.text


def test_a_node_with_no_gpu_does_not_hide_that_the_others_are_in_use():
    busy = [node("gpu-1", has={GPU: "1"}), pod("other", on="gpu-1", needs={GPU: "1"})]
    cause = explain(ML, busy, agent("nvidia-device-plugin", on=["gpu-1"]), app()).cause

    assert (cause.behind, cause.horizon) == ("DaemonSet/system/nvidia-device-plugin", "not now")
    assert "Besides, on node gpu-1" in cause.text


@pytest.mark.parametrize(("label", "name"), [("has-gpu", "gpu-labeller"), ("example.com/has-gpu", "hw-labeler")])
def test_a_teams_own_labeller_of_the_plugin_is_a_guess(label, name):
    plugin = agent("nvidia-device-plugin", "*", selector={label: "true"})
    cause = explain(GENERAL, ML, LOGS, plugin, agent(name, on=["general-1"]), app()).cause

    assert (cause.behind, "probably" in cause.text) == (f"DaemonSet/system/{name}", True)
