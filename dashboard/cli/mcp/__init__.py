"""podfit mcp: the same questions, for an AI assistant."""

from importlib.util import find_spec

import click

from dashboard.cli import options
from dashboard.cli.asking import Asker
from scheduling.engine.errors import InputError
lazy from dashboard.cli.mcp.tools import server_for


@click.command(short_help="Serve explain, what-if, audit and history to an AI assistant.")
@options.dump
@options.live
@options.remote
def mcp(paths: tuple[str, ...], kubeconfig: str, context: str, server: str | None, cluster: str) -> None:
    """Serve explain, what-if, audit and history over the Model Context Protocol, on stdin and stdout.

    An assistant starts it. It only reads: a live cluster, a dump, or what a podfit server lets the token see.
    """
    if not find_spec("mcp"):
        raise InputError("podfit mcp needs the extra named mcp: in podfit's folder, run pip install '.[mcp]'.")
    if "-" in paths:
        raise click.UsageError("Standard input carries the protocol, so --from needs a file or a folder.")
    server_for(Asker(paths=paths, kubeconfig=kubeconfig, context=context, server=server, cluster=cluster)).run()
