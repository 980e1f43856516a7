"""Selectors, above all where cel-python alone would answer otherwise than Kubernetes."""

import subprocess
import sys

import pytest

from scheduling.engine.indexes.devices.cel import evaluate
from scheduling.engine.indexes.devices.likeness import Failure, Traits, Unknown, may_read

GPU = Traits(
    "d",
    attributes=(("d/model", "a100"), ("d/numa", 1), ("d/link", True), ("other/rack", "r1")),
    versions=(("d/driver", "1.10.0"),),
    capacity=(("d/memory", "40Gi"),),
)
OF = "device.attributes['d']"
MEMORY = "device.capacity['d'].memory"
TRUE = [
    f"device.driver == 'd' && {OF}.link && device.attributes['other'].rack == 'r1'",
    f"{OF}.model != 1 && {OF}.numa == 1.0 && {OF}.link != 1 && {OF}.numa in ['one', 1]",
    "!has(device.attributes['none'].model) && size(device.attributes['none']) == 0",
    f"{OF}.missing == 1 || true",
    f"!({OF}.missing && false)",
    f"{OF}.?missing.orValue(2) == 2 && {OF}[?'numa'].value() == 1 && !{OF}.?missing.hasValue()",
    "'.?' + \"[?\" == '.' + '?[' + '?'",
    f"cel.bind(gpu, {OF}, cel.bind(n, gpu.numa, [1, 2].exists(x, x == n)))",
    f"cel.bind(unused, {OF}.missing, true)",
    f"{OF}.exists(name, {OF}[name] == 'a100')",
    f"{MEMORY} == quantity('40960Mi') && {MEMORY}.isGreaterThan(quantity('40G')) && isQuantity('1k')",
    f"{MEMORY}.add(1).sub(quantity('40Gi')).asInteger() == 1 && !quantity('500m').isInteger()",
    f"{OF}.driver.isGreaterThan(semver('1.9.0')) && {OF}.driver.minor() == 10",
    "semver('2.0.0-rc.1').isLessThan(semver('2.0.0')) && semver('v01.2', true) == semver('1.2.0') && !isSemver('1.2')",
    f"{OF}.model.upperAscii().substring(0, 1) == 'A' && 'a b'.split(' ')[1] == 'b' && {OF}.model.matches('^a[0-9]+$')",
]
FAILING = [
    f"{OF}.missing == 1",
    "device.attributes['none'].model == 'a100'",
    f"has({OF}.missing.deeper)",
    f"{OF}.model > 1",
    f"{OF}.model",
    f"{OF}.model.isGreaterThan(semver('1.0.0'))",
    f"[1].map(x, {OF}.missing).size() == 1",
]
NOT_EVALUATED = {
    "a function that podfit lacks, even where it would not count": "true || url('x').getHost() == 'x'",
    "bad syntax": "device.driver ==",
    "a billion steps": "cel.bind(l, [0,1,2,3,4,5,6,7,8,9], " + "l.all(x, " * 9 + "true" + ")" * 10,
    "text that doubles": "cel.bind(s, 'ab', " + "cel.bind(s, s + s, " * 16 + "s == ''" + ")" * 17,
    "deep nesting": "(" * 3000 + "true" + ")" * 3000,
    "past the API server's limit": "true && " * 2000 + "true",
    "two variables": f"{OF}.all(name, value, true)",
    "finer than a thousandth": "quantity('1u') == quantity('2u')",
}


@pytest.mark.parametrize("expression", TRUE)
def test_what_is_true_in_kubernetes_is_true(expression):
    assert evaluate(expression, GPU) is True
    assert evaluate(f"!({expression})", GPU) is False


@pytest.mark.parametrize("expression", FAILING)
def test_a_runtime_error_is_neither_true_nor_false(expression):
    assert isinstance(evaluate(expression, GPU), Failure)


@pytest.mark.parametrize("expression", NOT_EVALUATED.values(), ids=NOT_EVALUATED)
def test_what_cannot_be_evaluated_is_unknown(expression):
    assert isinstance(evaluate(expression, GPU), Unknown)


def test_an_attribute_counts_as_read_where_it_is_named_or_an_index_is_computed():
    assert not may_read([f"{OF}.model == 'a100'", f"{OF}['numa'] == 1"], "d/uuid")
    assert may_read([f"{OF}.uuid == 'x'"], "d/uuid")
    assert may_read([f"{OF}['uu' + 'id'] == 'x'"], "d/uuid")


def test_the_library_is_not_loaded_until_a_selector_is_met():
    code = "import sys, scheduling.engine.plugins.evaluation; print('celpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
