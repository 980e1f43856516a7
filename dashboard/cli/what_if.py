"""podfit what-if: one change, a plan's file, or a job whose plan podfit writes."""

import sys

import click

from dashboard.cli import thresholds
from dashboard.cli.common_flags import CommonFlags, with_common_flags
from dashboard.cli.failures import FOUND_SOMETHING
from dashboard.services.questions.what_if_arguments import ACTIONS, Arguments
lazy from dashboard.cli.printing.answers import Style, show_only, show_what_if
lazy from dashboard.cli.reading import read_plan_file
lazy from dashboard.services.questions.what_if import WhatIfQuestion


@click.command("what-if")
@click.argument("action", type=click.Choice(ACTIONS), metavar="ACTION")
@click.argument("words", nargs=-1, metavar="[FILE | NODE | KIND/NAME | TAINT | LABEL]...")
@click.option("-l", "--selector", default="", help="Choose the nodes by label.")
@click.option("--pool", default="", help="Choose the nodes of a pool.")
@click.option(
    "--at-a-time", type=click.IntRange(1), help="How many nodes are drained at a time: all, or for replace one."
)
@click.option("--grow", is_flag=True, help="Let autoscalers add nodes, up to their pools' limits.")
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
    if arguments.mistake:
        raise click.UsageError(arguments.mistake)
    if arguments.action == "plan" and arguments.words[0] == "-" and "-" in flags.paths:
        raise click.UsageError("Only one of the plan and --from can read standard input.")
    if only and flags.output != "text":
        raise click.UsageError("Give --only or -o, not both.")
    question = WhatIfQuestion(arguments=arguments, namespace=flags.only_namespace)
    if arguments.action == "plan":
        question.plan, question.manifests = read_plan_file(arguments.words[0], flags.usual_namespace)
    question.usual_namespace = flags.searched_first()

    answer = flags.ask(question)
    if only:
        show_only(only, answer)
    else:
        show_what_if(answer, Style(flags.output, flags.verbose), with_plan=arguments.is_written_by_podfit)
    if answer.preview.fails(fail_on):
        sys.exit(FOUND_SOMETHING)
