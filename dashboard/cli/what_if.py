"""podfit what-if: one change, a plan's file, or a job whose plan podfit writes."""

import sys
import time
from collections.abc import Callable

import click

from dashboard.cli import thresholds
from dashboard.cli.common_flags import CommonFlags, with_common_flags
from dashboard.cli.failures import FOUND_SOMETHING
from dashboard.cli.terminal import progress, tell
from dashboard.cli.what_if_arguments import ACTIONS, Arguments
lazy from dashboard.cli.printing import pull_request
lazy from dashboard.cli.printing.common import print_json_with
lazy from dashboard.cli.printing.preview import print_lines, print_plan, print_preview, print_runbook
lazy from dashboard.cli.reading import read_plan_file
lazy from dashboard.services.plan_words import runbook_text
lazy from scheduling.engine.model.cluster import Cluster
lazy from scheduling.engine.plans.dedicate import dedicate_pool
lazy from scheduling.engine.plans.plan import Plan
lazy from scheduling.engine.plans.preview import Preview
lazy from scheduling.engine.plans.replace import replace_pool
lazy from scheduling.engine.plans.runbook import Runbook
lazy from scheduling.engine.plans.runner import run_plan
lazy from scheduling.sources.files.plans import plan_as_yaml

_WRITTEN_BY_PODFIT = ("dedicate", "replace")


@click.command("what-if")
@click.argument("action", type=click.Choice(ACTIONS), metavar="ACTION")
@click.argument("words", nargs=-1, metavar="[FILE | NODE | KIND/NAME | TAINT | LABEL]...")
@click.option("-l", "--selector", default="", help="Choose the nodes by label.")
@click.option("--pool", default="", help="Choose the nodes of a pool.")
@click.option(
    "--at-a-time", type=click.IntRange(1), help="How many nodes are drained at a time: all, or for replace one."
)
@click.option("--device", multiple=True, help="For taint-devices: only the devices of this name.")
@click.option("--new-pool", default="", help="For replace: the name of the pool that takes its place.")
@click.option("--cpu", default="", help="For replace: allocatable on each new node, if not as on the old.")
@click.option("--memory", default="", help="For replace: the same, of memory.")
@click.option(
    "--only", type=click.Choice(["plan", "runbook"]), help="Print only the plan as a file, or only its commands."
)
@thresholds.for_what_if
@with_common_flags
def what_if(flags: CommonFlags, only: str | None, fail_on: str, **given: object) -> None:
    """Rehearse maintenance: how it would end, and for whom. Nothing is changed.

    \b
    Actions:
      drain, cordon, uncordon, fail, remove-nodes   on nodes, -l or --pool
      taint, label                                  the same, with taints or labels
      taint-devices                                 the same, for their devices
      tolerate                                      a workload, and a taint
      plan                                          the steps in a file, or - for standard input
      dedicate                                      writes the plan: --pool, a taint, and who stays
      replace                                       writes the plan: --pool and --new-pool

    \b
    Examples:
      podfit what-if taint node-1 dedicated=gpu:NoExecute
      podfit what-if taint --pool spot lifecycle-
      podfit what-if drain --pool spot --at-a-time 2
      podfit what-if fail -l topology.kubernetes.io/zone=eu-west-1a
      podfit what-if tolerate -n shop deploy/checkout dedicated=pci:NoSchedule
      podfit what-if dedicate --pool general team=jobs:NoSchedule deploy/jobs/web
      podfit what-if replace --pool spot --new-pool spot-v2 --only plan
    """
    arguments = Arguments(**given)  # type: ignore[arg-type]
    arguments.check(flags)
    if only and flags.output != "text":
        raise click.UsageError("Give --only or -o, not both.")
    # Before the cluster, which can take a while to read.
    plan_file = read_plan_file(arguments.words[0], flags.usual_namespace) if arguments.action == "plan" else None
    cluster = flags.read_cluster()
    flags.check_namespace(cluster)

    with progress() as report:
        if arguments.action in _WRITTEN_BY_PODFIT:
            runbook = _written(flags, cluster, arguments, report)
        else:
            plan, manifests = plan_file or (Plan((arguments.step(flags, cluster),)), {})
            for manifest in manifests.values():
                manifest.lend_templates(cluster.objects.controllers)
            runbook = Runbook(plan, run_plan(cluster, plan, manifests=manifests, progress=report, now=time.time()))

    caveats = flags.caveats(cluster)
    preview = runbook.preview
    # With a written plan, -n only says where the named workloads are.
    if flags.only_namespace and arguments.action not in _WRITTEN_BY_PODFIT:
        preview = _narrowed(flags, preview)
    runbook = Runbook(runbook.plan, preview.with_caveats(caveats))
    _print(flags, runbook, caveats, only, arguments.action)
    if runbook.preview.fails(fail_on):
        sys.exit(FOUND_SOMETHING)


def _written(flags: CommonFlags, cluster: Cluster, arguments: Arguments, report: Callable[[str], None]) -> Runbook:
    if arguments.action == "dedicate":
        staying = arguments.workloads(flags, cluster)
        return dedicate_pool(cluster, arguments.pool, arguments.changes[0], staying, progress=report, now=time.time())
    return replace_pool(
        cluster,
        arguments.pool,
        arguments.new_pool,
        cpu=arguments.cpu,
        memory=arguments.memory,
        at_a_time=arguments.at_a_time or 1,
        progress=report,
        now=time.time(),
    )


def _narrowed(flags: CommonFlags, whole: Preview) -> Preview:
    """The commands stay whole, since part of a runbook would do something else."""
    narrowed = whole.within(flags.reports)
    for part, original in zip([narrowed, *narrowed.steps], [whole, *whole.steps], strict=True):
        part.commands = original.commands
    narrowed.summary += f", as seen{flags.scope}"
    return narrowed


def _print(flags: CommonFlags, runbook: Runbook, caveats: list[str], only: str | None, action: str) -> None:
    plan, preview = runbook.plan, runbook.preview
    if only:
        print_lines(plan_as_yaml(plan) if only == "plan" else runbook_text(preview))
        tell(preview.headline)
    elif flags.output == "json":
        print_json_with(preview, plan=plan.as_data(), caveats=caveats)
    elif flags.output == "markdown":
        pull_request.print_preview(preview, plan_as_yaml(plan) if action in _WRITTEN_BY_PODFIT else "")
    else:
        print_preview(preview, verbose=flags.verbose)
        if action in _WRITTEN_BY_PODFIT:
            print_plan(plan)
        print_runbook(preview, verbose=flags.verbose)
