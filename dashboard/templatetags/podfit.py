"""Tags and filters for every template. Without a ScopedCluster, as on a guest's page, links become plain text."""

import time
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from django import template
from django.conf import settings
from django.core.paginator import Page
from django.template import Context
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from dashboard.access.scope import account_label, display_name
from dashboard.services import presenting
from dashboard.services.freshness import stamp
from dashboard.services.glossary import GLOSSARY
from dashboard.services.scoped_cluster import ScopedCluster, viewer_of
from dashboard.services.times import on_the_clock, with_local_times
from scheduling.engine import wording
from scheduling.engine.model.catalogue import look_up
from scheduling.engine.model.references import WorkloadRef
from scheduling.engine.model.taints import Taint, Toleration
from scheduling.store.history import descriptions

_YEAR_GOES_WITHOUT_SAYING = 300 * 86400

register = template.Library()
register.filter("count", wording.count)
register.filter("duration", wording.duration)
register.filter("listing", wording.listing)
register.filter("needs_caution", presenting.needs_caution)
register.filter("answer_classes", presenting.answer_classes)
register.filter("standing", presenting.standing)
register.filter("in_brief", presenting.in_brief)
register.filter("layout", presenting.layout)
register.filter("revision_note", presenting.revision_note)
register.filter("what_was_checked", presenting.what_was_checked)
register.filter("stamp", stamp)
register.filter("with_local_times", with_local_times)
register.filter("where", descriptions.where)
register.filter("viewer", viewer_of)
register.filter("display_name", display_name)
register.filter("account_label", account_label)


@register.filter
def get(mapping: Mapping[str, object], key: str) -> object:
    return mapping.get(key)


def _as_time(value: datetime | float) -> datetime:
    if isinstance(value, datetime):
        return value
    return datetime.fromtimestamp(value, UTC)


@register.filter
def when(value: datetime | float) -> SafeString:
    moment = _as_time(value)
    is_recent = abs(time.time() - moment.timestamp()) < _YEAR_GOES_WITHOUT_SAYING
    pattern = "%b %-d, %H:%M:%S" if is_recent else "%b %-d %Y, %H:%M:%S"
    return format_html('<time datetime="{}">{}</time>', stamp(moment), on_the_clock(moment, pattern))


@register.simple_tag
def zone_name() -> str:
    return timezone.get_current_timezone_name()


@register.simple_tag
def happened(at: datetime, after: datetime | None) -> SafeString:
    """Either "at B" or, for what podfit did not watch, "between A and B"."""
    if after is None or after == at:
        return format_html("at {}", when(at))
    return format_html("between {} and {}", when(after), when(at))


@register.filter
def age(value: datetime | float, now: float | None = None) -> str:
    return wording.duration((now or time.time()) - _as_time(value).timestamp())


@register.simple_tag
def time_field(name: str, value: datetime | None, *, required: bool = False) -> SafeString:
    """The field holds whole seconds, so the exact time and the zone go with it, for `forms.Time` to read."""
    whole_seconds = timezone.localtime(value).strftime("%Y-%m-%dT%H:%M:%S") if value else ""
    field = format_html(
        '<input type="datetime-local" step="1" name="{}" value="{}"{}>',
        name,
        whole_seconds,
        " required" if required else "",
    )
    if zone_name() != "UTC":
        field += format_html('<input type="hidden" name="{}_zone" value="{}">', name, zone_name())
    if not value:
        return field
    return format_html('{}<input type="hidden" name="{}_exact" value="{}">', field, name, stamp(value))


@register.simple_tag(takes_context=True)
def link(context: Context, name: str, /, *args: object, **query: object) -> str:
    return str(context["scoped"].url(name, *args, **query))


@register.simple_tag(takes_context=True)
def tab(context: Context, label: str, page_name: str, *subpage_names: str) -> SafeString:
    """A link in the bar, marked as current on its page and on those under it."""
    url = link(context, page_name)
    if context["request"].resolver_match.url_name in (page_name, *subpage_names):
        return format_html('<a href="{}" aria-current="page">{}</a>', url, label)
    return format_html('<a href="{}">{}</a>', url, label)


@register.simple_tag(takes_context=True)
def named(context: Context, kind: str, subject: str) -> SafeString:
    """A Kubernetes name, as a link to its page."""
    scoped = context.get("scoped")
    if not scoped:
        return format_html("<code>{}</code>", subject)
    return format_html('<a class="name" href="{}">{}</a>', scoped.url_of(kind, subject), subject)


@register.simple_tag(takes_context=True)
def workload(context: Context, key: str) -> SafeString:
    reference = WorkloadRef.parse(key)
    name = named(context, reference.kind, reference.subject)
    return format_html('<span class="kind">{}</span> {}', reference.kind, name)


@register.simple_tag(takes_context=True)
def names(context: Context, kind: str, subjects: list[str], most: int = 8) -> SafeString:
    links = [named(context, kind, subject) for subject in subjects[:most]]
    listed = format_html_join(", ", "{}", ([anchor] for anchor in links))
    if len(subjects) <= most:
        return listed
    return format_html("{} and {} more", listed, f"{len(subjects) - most:,}")


def _explanation_of(parsed: Taint) -> str:
    """What the catalogue says of the taint, and what its effect does."""
    entry = look_up(parsed, settings.PODFIT_POLICY.known_taints)
    meaning = entry.meaning if entry else ""
    effect = GLOSSARY.get(parsed.effect, "")
    return f"{meaning} {effect}".strip()


@register.simple_tag(takes_context=True)
def taint(context: Context, value: Taint | str) -> SafeString:
    parsed = Taint.from_text(value) if isinstance(value, str) else value
    attributes = format_html('class="taint {}" title="{}"', parsed.effect, _explanation_of(parsed))
    scoped = context.get("scoped")
    if not scoped:
        return format_html("<span {}>{}</span>", attributes, parsed)
    return format_html('<a {} href="{}">{}</a>', attributes, scoped.url("taint", parsed), parsed)


@register.simple_tag
def term(word: str, label: str = "") -> SafeString:
    """A Kubernetes term that explains itself on hover and on focus."""
    if word not in GLOSSARY:
        return format_html("{}", label or word)
    return format_html('<dfn tabindex="0" title="{}">{}</dfn>', GLOSSARY[word], label or word)


@register.filter
def sentence(clause: str) -> str:
    """A field's name, such as nodeSelector, keeps its own spelling."""
    first_word = clause.partition(" ")[0]
    if first_word.islower():
        return wording.sentence(clause)
    return f"{clause}."


@register.filter
def is_controller(workload_key: str | None) -> bool:
    """A bare pod is its own workload, which is not worth naming."""
    if not workload_key:
        return False
    return not WorkloadRef.parse(workload_key).is_pod


@register.filter
def is_failing(scoped: ScopedCluster) -> bool:
    """Whether new snapshots have stopped coming, or being processed."""
    return bool(scoped.stored.error) or scoped.is_stale or scoped.is_retired or scoped.is_processing_overdue


@register.filter
def tolerated_value(toleration: Toleration) -> str:
    if toleration.operator == "Exists":
        return "(any)"
    value = toleration.value or "(empty)"
    if toleration.operator in ("Gt", "Lt"):
        return f"{toleration.operator} {value}"
    return value


@register.filter
def as_next_query(path: str) -> str:
    """Says where to go after signing in."""
    return f"?next={quote(path)}" if path else ""


@register.filter
def with_list(url: str, name: str) -> str:
    """The address of one of a page's lists, whole."""
    return f"{url}{'&' if '?' in url else '?'}list={name}"


@register.filter
def page_range(page: Page[Any]) -> str:
    return f"{page.start_index():,}\N{EN DASH}{page.end_index():,} of {page.paginator.count:,}"


@register.filter
def short_taint(value: Taint) -> SafeString:
    """For a narrow column, where the key's prefix would be all that showed. The key is cut before the value is."""
    key = value.key.rpartition("/")[2]
    suffix = f"={value.value}" if value.value else ""
    return format_html("<span>{}</span><span>{}</span>", key, suffix)


@register.filter
def short_node(name: str) -> str:
    """Without its domain. Some clusters name their nodes by address."""
    host = name.partition(".")[0]
    return name if host.isdigit() else host


@register.simple_tag
def options(values: Iterable[str], chosen: str) -> SafeString:
    marked_values = ((value, " selected" if value == chosen else "") for value in values)
    return format_html_join("", '<option value="{0}"{1}>{0}</option>', marked_values)
