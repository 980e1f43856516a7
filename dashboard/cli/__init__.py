"""The command line. Its imports are lazy, so that --help stays quick."""

import re
from typing import Any

import click

from dashboard.cli import audit, dump, explain, history, mcp, running, storing, what_if
from dashboard.cli.failures import reporting_failures

_SHORT_FLAG_WITH_EQUALS = re.compile(r"^(-[a-z])=(?=.)")


class _Podfit(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # kubectl takes -o=json, which click would read as the value "=json".
        return super().parse_args(ctx, [_SHORT_FLAG_WITH_EQUALS.sub(r"\1", word) for word in args])

    def invoke(self, ctx: click.Context) -> Any:
        with reporting_failures():
            return super().invoke(ctx)


@click.group(cls=_Podfit, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="podfit")
@click.option("--kubeconfig", hidden=True)
@click.option("--context", hidden=True)
@click.option("-n", "--namespace", hidden=True)
@click.pass_context
def main(ctx: click.Context, /, **flags: str | None) -> None:
    """Why can't this pod run there? podfit only reads the cluster.

    \b
    Examples:
      podfit explain
      podfit explain -n shop deploy/checkout
      podfit what-if taint --pool spot spot=true:NoExecute
      podfit serve --demo

    \b
    Exit codes: 0 nothing known to be wrong; 1 something is blocked, evicted,
    stranded or found; 2 bad usage or input; 3 cluster unreachable.

    \b
    Shell completion (also zsh_source and fish_source):
      eval "$(_PODFIT_COMPLETE=bash_source podfit)"
    """
    # As with kubectl, these may come before the command as well as after it.
    given = {name: value for name, value in flags.items() if value}
    ctx.default_map = {ctx.invoked_subcommand or "": given}


for _command in (
    explain.explain,
    what_if.what_if,
    audit.audit,
    dump.dump,
    mcp.mcp,
    running.serve,
    running.follow,
    running.login_link,
    storing.snapshot,
    history.history,
    storing.forget,
):
    main.add_command(_command)
