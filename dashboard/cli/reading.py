"""Getting a cluster or a manifest, and saying on stderr what was read."""

import gc
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dashboard.cli.terminal import progress, tell
from scheduling import environment
from scheduling.engine.errors import InputError
from scheduling.engine.indexes.unreadable import describe_unreadable, unreadable_objects
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.plans.plan import StepError
from scheduling.engine.plans.steps import Apply
from scheduling.engine.wording import listing
from scheduling.sources.files.dumps import Dump
from scheduling.sources.files.manifests import ParsedManifest
from scheduling.sources.files.plans import read_plan
from scheduling.sources.files.streams import is_named_as_data, open_paths
from scheduling.sources.kube.target import Target
from scheduling.sources.wire.kinds import KINDS
lazy from dashboard.services.questions.what_if import check_mistakes
lazy from scheduling.sources.kube.api import Api
lazy from scheduling.sources.kube.lists import CacheUse
lazy from scheduling.sources.kube.live import list_cluster


def read_dump(paths: tuple[str, ...]) -> Dump:
    with progress() as report:
        dump = Dump(progress=report).add_paths(paths)
    dump.facts()  # Refuses one with no nodes.
    tell(dump.summary())
    return dump


def read_manifest(paths: tuple[str, ...], namespace: str) -> ParsedManifest:
    """As with kubectl, only a folder's JSON and YAML files count."""
    files = ((name, stream) for name, stream, in_folder in open_paths(paths) if is_named_as_data(name) or not in_folder)
    return ParsedManifest.of(files, namespace)


def read_plan_file(path: str, usual_namespace: Callable[[], str]) -> tuple[dict[str, Any], dict[str, ParsedManifest]]:
    """With the manifest of each apply step, whose file is named from the plan's own folder."""
    if Path(path).is_dir():
        raise InputError(f"{path or '.'} is a folder: name the plan's file.")
    [plan] = [read_plan(name, stream) for name, stream, _ in open_paths([path])]
    manifests = {}
    for position, step in enumerate(plan.steps):
        if isinstance(step, Apply):
            try:
                manifests[step.file] = _manifest_to_apply(Path(path).parent, step, usual_namespace())
            except InputError as error:
                raise StepError(position, step.verb, str(error)) from error
    return plan.as_data(), manifests


def _manifest_to_apply(folder: Path, step: Apply, namespace: str) -> ParsedManifest:
    if step.file in ("", "-"):
        raise InputError("Name a file or a folder, as apply: {file: rendered.yaml}")
    manifest = read_manifest((str(folder / step.file),), namespace)
    check_mistakes(manifest)
    return manifest


def read_cluster(paths: tuple[str, ...], target: Target) -> Cluster:
    # The command is over before a collection could pay for its pauses.
    gc.disable()
    policy = environment.policy()
    if paths:
        dump = read_dump(paths)
        return Cluster.of(dump.objects, dump.facts(), policy)

    api = Api(target, environment.api_timeout())
    with progress() as report:
        objects, facts = list_cluster(api, target.context, report, CacheUse.AS_IT_IS)
    if unread := [kind.resource for kind in KINDS.values() if kind.name in facts.unknown]:
        tell(f"Could not list {listing(unread, 5)}: what depends on them is unchecked.")
    cluster = Cluster.of(objects, facts, policy)
    for sentence in describe_unreadable(unreadable_objects(cluster)):
        tell(sentence)
    return cluster
