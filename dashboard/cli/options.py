"""Flags that several commands share, after kubectl's."""

from collections.abc import Callable
from typing import Any

import click

from scheduling.engine.errors import InputError
lazy from scheduling.sources.kube.target import Target


def _complete_context(ctx: click.Context, param: click.Parameter, typed: str) -> list[str]:
    try:
        names = Target(ctx.params.get("kubeconfig") or "").context_names()
    except InputError:
        return []
    return [name for name in names if name.startswith(typed)]


def _together[F: Callable[..., Any]](*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


live = _together(
    click.option(
        "--kubeconfig", default="", type=click.Path(readable=False), help="The kubeconfig, in place of KUBECONFIG."
    ),
    click.option(
        "--context", default="", shell_complete=_complete_context, help="The kube context, if not the current one."
    ),
)
dump = click.option(
    "--from",
    "paths",
    multiple=True,
    type=click.Path(allow_dash=True, readable=False),
    help="Read a dump (a file, a folder, an archive or -) in place of the live cluster. Repeatable.",
)
remote = _together(
    click.option(
        "--server",
        metavar="URL",
        help="Ask this podfit server, with the token in PODFIT_TOKEN. By default, the one in PODFIT_SERVER.",
    ),
    click.option("--cluster", default="", metavar="NAME", help="Which stored cluster, where there are several."),
)
demo = click.option("--demo", is_flag=True, help="Use a made-up cluster.")
namespaces = _together(
    click.option("-n", "--namespace", default="", help="Report only this namespace."),
    click.option("-A", "--all-namespaces", is_flag=True, help="Report every namespace, as is done without -n."),
)
output = click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text", help="The output format.")
report_output = click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json", "markdown"]),
    default="text",
    help="The output format. markdown is for a comment on a pull request.",
)
verbose = click.option("-v", "--verbose", is_flag=True, help="Leave nothing out of the text.")
cluster_name = click.option(
    "--cluster", "name", default="", help="The name that the cluster is stored under; by default its context's."
)
