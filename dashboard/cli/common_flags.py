"""The flags that explain, what-if and audit have in common: which cluster, what to report, and how."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps

from dashboard.cli import options
from dashboard.cli.asking import Asker


@dataclass(frozen=True, kw_only=True)
class CommonFlags(Asker):
    namespace: str
    all_namespaces: bool
    output: str
    verbose: bool

    @property
    def only_namespace(self) -> str:
        return "" if self.all_namespaces else self.namespace

    def usual_namespace(self) -> str:
        """For an object of a manifest that names none."""
        return self.only_namespace or self.default_namespace()

    def searched_first(self, at: str = "") -> str:
        """The namespace in which a name is looked for before any other."""
        return "" if self.all_namespaces else self.namespace or self.default_namespace(at)


def with_common_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the flags, and hands them to the command as its first argument."""

    @options.namespaces
    @options.dump
    @options.live
    @options.remote
    @options.report_output
    @options.verbose
    @wraps(command)
    def gather(**flags: object) -> None:
        shared = {field.name: flags.pop(field.name) for field in fields(CommonFlags)}
        command(CommonFlags(**shared), **flags)  # type: ignore[arg-type]

    return gather
