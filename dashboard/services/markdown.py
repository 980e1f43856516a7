"""Markdown for a ticket or a pull request. Names in it stay text."""

import re
from collections.abc import Iterator

from dashboard.services import presenting
from scheduling.engine.diagnosis.document import Diagnosis, Fix, Preemption, RejectedNodes
from scheduling.engine.wording import listing, moment

_MARKDOWN = re.compile(r"([\\`*_\[\]<>|~&#@!$]|:(?=//)|(?<=www)\.)")
_MOST_GROUPS = 8


def plain(text: str) -> str:
    return _MARKDOWN.sub(r"\\\1", " ".join(text.split()))


def fenced(text: str, language: str) -> str:
    longest_run = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest_run + 1)
    return f"{fence}{language}\n{text.strip()}\n{fence}"


def markdown(diagnoses: list[Diagnosis], cluster_name: str, taken_at: float) -> str:
    first = diagnoses[0]
    title = plain(f"{first.kind} {first.subject}")
    paragraphs = [f"**{title}** in {plain(cluster_name)}, as of {moment(taken_at)}"]
    if standing := presenting.standing(first):
        paragraphs.append(plain(f"{standing.workload.kind} {standing.workload.subject}: {standing.text}."))
    for diagnosis in diagnoses:
        paragraphs += diagnosis_paragraphs(diagnosis)
    return "\n\n".join(paragraphs) + "\n"


def diagnosis_paragraphs(diagnosis: Diagnosis) -> Iterator[str]:
    cause = diagnosis.cause.text if diagnosis.cause else ""
    answer = plain(f"{diagnosis.headline} {cause} {presenting.revision_note(diagnosis)} {diagnosis.since}")
    yield f"**{plain(diagnosis.revision.label.capitalize())}:** {answer}" if diagnosis.revision else answer
    if diagnosis.preemption:
        yield from _preemption_paragraphs(diagnosis.preemption)
    layout = presenting.layout(diagnosis)
    if layout.rejections:
        yield "\n".join(_rejection_table(layout.rejections))
    if layout.unwanted:
        yield plain(f"Left out: {layout.unwanted_line}.")
    if diagnosis.landing:
        yield plain(diagnosis.landing)
    for unchecked in diagnosis.unchecked:
        yield f"Unchecked: {plain(unchecked.text)}"
    if diagnosis.fixes:
        yield from _fix_paragraphs(diagnosis.fixes[0])


def _preemption_paragraphs(preemption: Preemption) -> Iterator[str]:
    yield f"**{plain(preemption.title)}:**"
    lines = [victim.line for victim in preemption.fates] + preemption.notes
    yield "\n".join(f"- {plain(line)}" for line in lines)


def _rejection_table(rejections: list[RejectedNodes]) -> Iterator[str]:
    yield "| Nodes | Pools | Why not |"
    yield "| ---: | --- | --- |"
    for group in rejections[:_MOST_GROUPS]:
        reasons = "; ".join(reason.text for reason in group.reasons)
        yield f"| {len(group.nodes):,} | {plain(listing(group.pools))} | {plain(reasons)} |"
    if other_nodes := sum(len(group.nodes) for group in rejections[_MOST_GROUPS:]):
        yield f"| {other_nodes:,} | | other reasons |"


def _fix_paragraphs(fix: Fix) -> Iterator[str]:
    label = f"Fix (checked: {presenting.what_was_checked(fix)})" if fix.checked else "Advice"
    text = " ".join([fix.text, *fix.notes])
    yield f"**{label}:** {plain(text)}"
    if fix.commands:
        yield fenced("\n".join(fix.commands), "sh")
