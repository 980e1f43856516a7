import pytest

from scheduling.engine.model.references import ObjectRef, WorkloadRef


@pytest.mark.parametrize(
    ("key", "parts"),
    [
        ("Deployment/shop/web", ("Deployment", "shop", "web")),
        ("Job.batch.volcano.sh/ml/a/b", ("Job.batch.volcano.sh", "ml", "a/b")),
        ("Deployment", ("Deployment", "", "")),
        ("", ("", "", "")),
    ],
)
def test_a_workloads_key_is_taken_apart(key, parts):
    assert WorkloadRef.parse(key) == WorkloadRef(*parts)


def test_a_reference_gives_back_its_key():
    assert ObjectRef.parse("shop/web-1").key == "shop/web-1"
    assert WorkloadRef.of("Deployment", "shop/web").key == "Deployment/shop/web"
