import pytest

from scheduling import environment
from scheduling.engine.errors import InputError
from scheduling.engine.model.autoscaling import DeclaredPool
from scheduling.engine.model.taints import Taint
from tests.support.questions import table

FILE = """
- name: gpu
  labels: {accelerator: a10g}
  taints: ["nvidia.com/gpu=true:NoSchedule"]
  allocatable: {cpu: 7910m, memory: 30Gi, nvidia.com/gpu: 1}
  zones: [a, b]
  max-nodes: 4
"""
MISTAKES = {
    "a misspelt field": ("- {name: a, maxNodes: 1}", "maxNodes"),
    "a taint with no effect": ("- {name: a, taints: [gpu]}", "pool 'a': The taint 'gpu' must end in"),
    "no quantity": ("- {name: a, allocatable: {cpu: many, memory: 1}}", "'many' is not a quantity"),
    "half a size": ("- {name: a, allocatable: {cpu: 1}}", "both cpu and memory"),
    "a name twice": ("[{name: a}, {name: a}]", "twice"),
    "no label": ("- {name: a, labels: {'a b': c}}", "'a b' cannot be a label's key"),
    "fewer than no nodes": ("- {name: a, max-nodes: -1}", "max-nodes"),
}


@pytest.fixture
def read(tmp_path, monkeypatch):
    def declared_by(text):
        (tmp_path / "pools.yaml").write_text(text)
        monkeypatch.setenv("PODFIT_POOLS_FILE", str(tmp_path / "pools.yaml"))
        return environment.policy().declared_pools

    return declared_by


def test_a_file_describes_a_pool(read):
    size = {"cpu": 7910, "memory": 30 * 2**30, "nvidia.com/gpu": 1}
    taint = Taint("nvidia.com/gpu", "true", "NoSchedule")
    assert read(FILE) == (DeclaredPool("gpu", {"accelerator": "a10g"}, (taint,), size, ("a", "b"), 4),)


@pytest.mark.parametrize(("text", "words"), **table(MISTAKES))
def test_a_mistake_is_named_with_its_file(read, text, words):
    with pytest.raises(InputError, match=r"pools\.yaml") as raised:
        read(text)
    assert words in str(raised.value)
