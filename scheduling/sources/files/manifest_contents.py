"""All that was found in a manifest's files, and where."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from scheduling.engine.model.controllers import Controller
from scheduling.engine.release import Manifest
from scheduling.engine.workloads.rollouts import Scale
from scheduling.sources.files.autoscalers import Autoscaler
from scheduling.sources.files.field_lines import FieldLines

_SEPARATOR_OR_SOURCE = re.compile(rb"---(?:\s|$)|# Source: (\S.{0,500})")


class Source(Struct, frozen=True):
    file: str
    line: int = 0  # where the object's document starts; 0 in JSON
    template: str = ""  # the chart's file that Helm rendered it from
    path: str = ""  # of a pod template inside a custom kind
    item: str = ""  # its place in a list, such as "items[2]."

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{self.template} ({place})" if self.template else place


class Mistake(Struct, frozen=True):
    source: Source
    text: str  # without its place


class Skipped(Struct, frozen=True):
    kind: str
    name: str
    source: Source
    may_make_pods: bool


class Borrower(Struct, frozen=True):
    """A custom object that uses another workload's template."""

    workload: Controller  # with no template
    scale: Scale
    lender: str  # that workload's key
    entry: Skipped  # what it is until the lender is found


class ManifestContents(Manifest):
    located_mistakes: list[Mistake] = []
    skipped: list[Skipped] = []
    borrowers: list[Borrower] = []
    autoscalers: list[tuple[Autoscaler, Skipped]] = []  # each is skipped until its workload is found
    sources: dict[bytes, Source] = {}  # by encoded workload, since two can share a name
    field_lines: dict[str, FieldLines] = {}  # by file

    def at_field(self, source: Source, paths: Iterable[str]) -> Source:
        """With the line of the first of these fields that the object has. A server has no text to look in."""
        if not (lines := self.field_lines.get(source.file)):
            return source
        return replace(source, line=lines.find(source.line, [source.item + path for path in paths]))

    def add_workload(self, workload: Controller, scale: Scale, source: Source) -> None:
        self.workloads.append(workload)
        self.scales[workload.key] = scale
        self.sources.setdefault(msgspec.msgpack.encode(workload), source)

    def sources_by_workload(self) -> dict[str, list[Source]]:
        """Under each key, one for each different workload, in their order."""
        distinct = {msgspec.msgpack.encode(workload): workload for workload in self.workloads}
        by_key: dict[str, list[Source]] = {}
        for encoded, workload in distinct.items():
            by_key.setdefault(workload.key, []).append(self.sources[encoded])
        return by_key

    def lend_templates(self, lenders: Mapping[str, Controller]) -> None:
        for borrower in list(self.borrowers):
            lender = lenders.get(borrower.lender)
            if lender and lender.template:
                workload = replace(
                    borrower.workload,
                    template=lender.template,
                    claims=lender.claims,
                    security_level=lender.security_level,
                )
                source = replace(borrower.entry.source, path="spec.workloadRef")
                self.add_workload(workload, borrower.scale, source)
                self.borrowers.remove(borrower)
                self.skipped.remove(borrower.entry)
        self._attach_autoscalers()

    def _attach_autoscalers(self) -> None:
        for autoscaler, entry in list(self.autoscalers):
            if scale := self.scales.get(autoscaler.target):
                self.scales[autoscaler.target] = replace(scale, autoscaled=(autoscaler.fewest, autoscaler.most))
                self.autoscalers.remove((autoscaler, entry))
                self.skipped.remove(entry)


class HelmSources:
    """The `# Source:` comment that Helm puts at the top of each document."""

    def __init__(self, data: bytes) -> None:
        self._lines = [0]
        self._templates = [""]
        if b"# Source: " not in data:
            return
        for number, line in enumerate(data.splitlines(), start=1):
            if found := _SEPARATOR_OR_SOURCE.match(line):
                self._lines.append(number)
                self._templates.append((found[1] or b"").decode(errors="replace").strip())

    def template_at(self, line: int) -> str:
        return self._templates[bisect_right(self._lines, line) - 1]
