"""Where a library tells a cause only in words, these pin the words. pyproject.toml gives it an upper bound."""

import msgspec
import pytest
import yaml

from scheduling.sources.wire.decoding import TOO_DEEP, describe
from scheduling.sources.wire.pods import Pod


@pytest.mark.parametrize(
    ("pod", "described"),
    [
        ('{"spec": {"nodeName": 1}}', "spec.nodeName is a whole number where text belongs: put it in quotes"),
        ('{"spec": {"nodeName": 1.5}}', "spec.nodeName is a decimal number where text belongs: put it in quotes"),
        ('{"spec": {"containers": {}}}', "spec.containers is a mapping where a list belongs"),
        ('{"spec": {"affinity": []}}', "spec.affinity is a list where a mapping belongs"),
        ('{"spec": {"containers": [{"name": null}]}}', "spec.containers[0].name is empty where text belongs"),
        (
            '{"metadata": {"labels": {"a": true}}}',
            "metadata.labels.* is true or false where text belongs: put it in quotes",
        ),
        ("[]", "it is a list where a mapping belongs"),
    ],
)
def test_msgspec_names_the_field_and_both_types(pod, described):
    with pytest.raises(msgspec.ValidationError) as raised:
        msgspec.json.decode(pod, type=Pod)
    assert describe(raised.value) == described


def test_libyaml_names_its_own_limit_on_nesting():
    try:
        list(yaml.parse("[" * 2000 + "]" * 2000, Loader=yaml.CSafeLoader))
    except yaml.YAMLError as error:
        assert describe(error) == TOO_DEEP
    else:
        pytest.skip("This build of libyaml has no limit of its own.")
