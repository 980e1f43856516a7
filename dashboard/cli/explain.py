"""podfit explain: of pods, of workloads, or of a manifest."""

import sys

import click

from dashboard.cli import thresholds
from dashboard.cli.common_flags import CommonFlags, with_common_flags
from dashboard.cli.failures import FOUND_SOMETHING
from scheduling.engine.errors import InputError
lazy from dashboard.cli.printing import pull_request
lazy from dashboard.cli.printing.answers import Style, show_explanation, show_manifest
lazy from dashboard.cli.reading import read_manifest
lazy from dashboard.services import releases
lazy from dashboard.services.questions.explain import ExplainQuestion
lazy from dashboard.services.questions.manifest import ManifestQuestion
lazy from scheduling.engine.model.selectors import parse_selector
lazy from scheduling.engine.release import first_mistakes
lazy from scheduling.sources.files.manifests import ParsedManifest
lazy from scheduling.sources.wire.template_digests import comparing_values


@click.command(short_help="Say where pods can run, why not elsewhere, and what to change.")
@click.argument("names", nargs=-1, metavar="[POD | KIND/NAME]...")
@click.option(
    "-f",
    "--filename",
    "manifests",
    multiple=True,
    type=click.Path(allow_dash=True, readable=False),
    help="Judge the workloads of a manifest (a file, a folder or -) before it is applied.",
)
@click.option("-l", "--selector", default="", help="Report only pods with these labels.")
@click.option(
    "--at", default="", metavar="WHEN", help="Judge the stored snapshot of a time in UTC, of an age such as 2h, or now."
)
@thresholds.for_explain
@with_common_flags
def explain(
    flags: CommonFlags,
    names: tuple[str, ...],
    manifests: tuple[str, ...],
    selector: str,
    at: str,
    fail_on: str,
) -> None:
    """Say where pods can run, why every other node refuses them, and what to change.

    With no name, it explains every unscheduled pod, and every workload whose pods are refused.

    \b
    Examples:
      podfit explain -n shop checkout-7d9f-x2x4k
      podfit explain daemonset/log-agent --from dump.json
      podfit explain deployment/checkout --cluster prod --at 2h
      helm template ./chart | podfit explain -f -
    """
    if "-" in manifests and "-" in flags.paths:
        raise click.UsageError("Only one of -f and --from can read standard input.")
    if names and selector:
        raise click.UsageError("Give names or -l, not both.")
    if at and (manifests or flags.paths):
        raise click.UsageError("--at reads a stored snapshot, so it cannot go with -f or --from.")
    parse_selector(selector)  # Before the cluster, which can take a while to read.
    question = ExplainQuestion(
        names=names,
        selector=selector,
        is_brief=flags.output != "json" and not flags.verbose,
        namespace=flags.only_namespace,
        usual_namespace=flags.searched_first(at),
        at=at,
    )
    if manifests:
        _explain_manifest(flags, ManifestQuestion.beside(question, _usable_manifest(flags, manifests)), fail_on)
        return
    answer = flags.ask(question)
    show_explanation(question, answer, Style(flags.output, flags.verbose))
    if thresholds.explain_fails(fail_on, answer.diagnoses, answer.caveats):
        sys.exit(FOUND_SOMETHING)


def _explain_manifest(flags: CommonFlags, question: ManifestQuestion, fail_on: str) -> None:
    with comparing_values():
        answer = flags.ask(question)
    answer.report = releases.located(answer.report, question.manifest.contents)
    show_manifest(answer, Style(flags.output, flags.verbose))
    if answer.mistakes:
        raise InputError("\n".join(answer.mistakes))
    harms_others = answer.report.harms_other_workloads and fail_on != "never"
    if harms_others or thresholds.explain_fails(fail_on, answer.diagnoses, answer.caveats):
        sys.exit(FOUND_SOMETHING)


def _usable_manifest(flags: CommonFlags, paths: tuple[str, ...]) -> ParsedManifest:
    """Mistakes alone need no cluster, and a pull request still gets its comment."""
    manifest = read_manifest(paths, flags.usual_namespace())
    contents = manifest.contents
    if contents.mistakes and not contents.workloads:
        if flags.output == "markdown":
            pull_request.print_release(releases.report_on(contents, [], []))
        raise InputError("\n".join(first_mistakes(contents.mistakes)))
    return manifest
