"""podfit history: what changed, and whom it hurt."""

import click

from dashboard.cli import options
from dashboard.cli.asking import Asker
lazy from dashboard.cli.printing.answers import Style, show_history
lazy from dashboard.services.questions.history import HistoryQuestion


@click.command()
@click.option("--node", default="", help="List only this node's changes.")
@click.option("--pool", default="", help="List only this pool's changes.")
@click.option("--key", default="", help="List only changes of taints and tolerations with this key.")
@click.option("--workload", default="", metavar="KIND/NAME", help="List only what changed, hurt or helped this.")
@click.option(
    "--since", default="", metavar="WHEN", help="A time such as 2027-01-31T03:00, in UTC, or an age such as 2h."
)
@click.option("--until", default="", metavar="WHEN", help="The end of the range, written like --since.")
@options.live
@options.remote
@options.output
def history(kubeconfig: str, context: str, server: str | None, cluster: str, output: str, **filters: str) -> None:
    """List stored changes, oldest first, and whom they hurt.

    It covers taints, tolerations, labels, cordons, nodes and preemptions, and when workloads were short of pods.

    \b
    Examples:
      podfit history --cluster prod --pool spot
      podfit history --since 12h --until 10h
      podfit history --workload Deployment/shop/web
    """
    asker = Asker(kubeconfig=kubeconfig, context=context, server=server, cluster=cluster)
    show_history(asker.ask(HistoryQuestion(**filters)), Style(output))
