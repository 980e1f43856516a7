"""Runs a device selector with cel-python. Import it lazily: the library takes a third of a second to load."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import Any

from celpy.celparser import CELParseError, CELParser
from celpy.celtypes import BoolType, IntType, MapType, StringType
from celpy.evaluation import Activation, CELEvalError, Evaluator
from lark import Tree
from semver import Version

from scheduling.engine.indexes.devices.cel_values import FUNCTIONS, Domains, Unsupported, look_up, quantity
from scheduling.engine.indexes.devices.likeness import Answer, Failure, Traits, Unknown
from scheduling.engine.model.devices import SHARED_CAPACITY

_LONGEST_EXPRESSION = 10 * 1024  # the API server's limit
_MOST_STEPS = 20_000
_LARGEST_VALUE = 10_000
# The library's parser lacks `x.?field` and `x[?key]`, so they become calls. Strings and comments are stepped over.
_OPTIONAL_SYNTAX = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|//.*|([.[])\s*\?""")
# Those of the library's own functions and macros that behave as Kubernetes' do.
_STANDARD = {"has", "dyn", "all", "exists", "exists_one", "map", "filter", "bind"}
_STANDARD |= {"size", "startsWith", "endsWith", "matches", "int", "double"}
_MISSING_KEY = re.compile(r"no such key: \S+")


def evaluate(expression: str, traits: Traits) -> Answer:
    try:
        tree = _parse(expression)
        value = _Evaluator(tree, Activation(functions=FUNCTIONS), _Budget()).evaluate({"device": _device(traits)})
    except CELEvalError as error:
        missing_key = _MISSING_KEY.fullmatch(str(error.args[0]))
        return Failure(missing_key[0] if missing_key else "a value is missing, or of the wrong type")
    except Unsupported as gap:
        return Unknown(str(gap))
    except Exception:  # The library raises all sorts for what it lacks, and none of them is the scheduler's verdict.
        return Unknown("podfit's CEL library cannot run it")
    return bool(value) if isinstance(value, BoolType) else Failure("its result is not true or false")


@lru_cache(maxsize=1024)
def _parse(expression: str) -> Tree[Any]:
    if len(expression) > _LONGEST_EXPRESSION:
        raise Unsupported("it is longer than the API server allows")
    rewritten = _OPTIONAL_SYNTAX.sub(lambda found: f".optionalFields(){found[1]}" if found[1] else found[0], expression)
    try:
        tree: Tree[Any] = CELParser().parse(rewritten)
    except CELParseError:
        raise Unsupported("it cannot be parsed") from None
    called = {str(call.children[0]) for call in tree.find_data("ident_arg")}
    called |= {str(call.children[1]) for call in tree.find_data("member_dot_arg")}
    if unknown := called - _STANDARD - FUNCTIONS.keys():
        raise Unsupported(f"podfit lacks the function {min(unknown)[:40]}")
    return tree


def _device(traits: Traits) -> MapType:
    attributes = {name: _attribute(value) for name, value in traits.attributes}
    attributes |= {name: Version.parse(version) for name, version in traits.versions}
    capacity = {name: quantity(amount) for name, amount in traits.capacity}
    fields = {
        "driver": StringType(traits.driver),
        "attributes": _by_domain(attributes),
        "capacity": _by_domain(capacity),
        "allowMultipleAllocations": BoolType(traits.unmodelled == SHARED_CAPACITY),
    }
    return MapType({StringType(name): value for name, value in fields.items()})


def _attribute(value: str | int | bool) -> Any:
    if isinstance(value, bool):
        return BoolType(value)
    return IntType(value) if isinstance(value, int) else StringType(value)


def _by_domain(values: dict[str, Any]) -> Domains:
    domains: dict[Any, Any] = defaultdict(MapType)
    for full_name, value in values.items():
        domain, _, name = full_name.partition("/")
        domains[StringType(domain)][StringType(name)] = value
    return Domains(domains)


class _Budget:
    """Steps, not seconds, so that an answer does not depend on the machine."""

    def __init__(self) -> None:
        self._steps = 0

    def spend(self, values: list[Any]) -> None:
        self._steps += 1
        is_too_large = any(isinstance(value, str | bytes | list) and len(value) > _LARGEST_VALUE for value in values)
        if is_too_large or self._steps > _MOST_STEPS:
            raise Unsupported("it takes too long")


class _Evaluator(Evaluator):
    def __init__(self, ast: Tree[Any], activation: Activation, budget: _Budget) -> None:
        super().__init__(ast, activation)
        self._budget = budget

    def sub_evaluator(self, ast: Tree[Any]) -> Evaluator:
        return _Evaluator(ast, self.activation, self._budget)

    def visit_children(self, tree: Tree[Any]) -> list[Any]:
        values = super().visit_children(tree)
        self._budget.spend(values)
        return values

    def ident_value(self, name: str, root_scope: bool = False) -> Any:
        try:
            return super().ident_value(name, root_scope)
        except KeyError:
            raise Unsupported(f"podfit lacks the name {name[:40]}") from None

    def member_dot(self, tree: Any) -> Any:
        holder_tree, name = tree.children
        holder = self.visit(holder_tree)
        if isinstance(holder, CELEvalError):
            return holder
        try:
            return look_up(holder, StringType(name))
        except KeyError:
            return CELEvalError(f"no such key: {name}")
        except TypeError:
            return CELEvalError("no such overload")

    def member_dot_arg(self, tree: Any) -> Any:
        if tree.children[1] == "bind":
            variable, definition, body = tree.children[2].children
            name = next(variable.find_data("ident")).children[0]
            return self._with_errors_as_values(self.sub_evaluator(body).evaluate, {str(name): self.visit(definition)})
        return self._with_errors_as_values(super().member_dot_arg, tree)

    def macro_has_eval(self, exprlist: Any) -> Any:
        """The library's own takes any error for an absent field."""
        selection = exprlist
        while selection.data != "member_dot":
            [selection] = selection.children
        holder_tree, name = selection.children
        holder = self.visit(holder_tree)
        if isinstance(holder, CELEvalError):
            return holder
        if not isinstance(holder, MapType) or isinstance(holder, Domains):
            raise Unsupported("it asks has() of something other than a domain's values")
        return BoolType(StringType(name) in holder)

    @staticmethod
    def _with_errors_as_values(run: Any, argument: Any) -> Any:
        """So that `||` and `&&` can still absorb them."""
        try:
            return run(argument)
        except CELEvalError as error:
            return error
