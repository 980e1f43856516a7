"""Tags and filters for every template. Without a ScopedCluster, as on a guest's page, links become plain text."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime

from django import template
from django.conf import settings
from django.template import Context
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from dashboard.access.scope import account_label, display_name
from dashboard.services.freshness import stamp
from dashboard.services.glossary import GLOSSARY
from dashboard.services.scoped_cluster import viewer_of
from scheduling.engine import wording
from scheduling.engine.model.catalogue import look_up
from scheduling.engine.model.taints import Taint
from scheduling.store.history import descriptions

_YEAR_GOES_WITHOUT_SAYING = 300 * 86400

register = template.Library()
register.filter("count", wording.count)
register.filter("duration", wording.duration)
register.filter("listing", wording.listing)
register.filter("stamp", stamp)
register.filter("where", descriptions.where)
register.filter("viewer", viewer_of)
register.filter("display_name", display_name)
register.filter("account_label", account_label)
register.filter("get", lambda mapping, key: mapping.get(key))


def _as_time(value: datetime | float) -> datetime:
    return value.astimezone(UTC) if isinstance(value, datetime) else datetime.fromtimestamp(value, UTC)


@register.filter
def when(value: datetime | float) -> SafeString:
    moment = _as_time(value)
    form = (
        "%b %-d, %H:%M:%S"
        if abs(time.time() - moment.timestamp()) < _YEAR_GOES_WITHOUT_SAYING
        else "%b %-d %Y, %H:%M:%S"
    )
    return format_html('<time datetime="{}">{} UTC</time>', stamp(moment), moment.strftime(form))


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
def time_field(name: str, value: datetime | None, required: bool = False) -> SafeString:
    """The field holds whole seconds, so the exact time goes with it, for `times.page_time` to read."""
    shown = _as_time(value).strftime("%Y-%m-%dT%H:%M:%S") if value else ""
    field = format_html(
        '<input type="datetime-local" step="1" name="{}" value="{}"{}>', name, shown, " required" if required else ""
    )
    if not value:
        return field
    return format_html('{}<input type="hidden" name="{}_exact" value="{}">', field, name, stamp(value))


@register.simple_tag(takes_context=True)
def link(context: Context, name: str, /, *args: object, **query: object) -> str:
    return str(context["scoped"].url(name, *args, **query))


@register.simple_tag(takes_context=True)
def named(context: Context, kind: str, subject: str) -> SafeString:
    """A Kubernetes name, as a link to its page."""
    if not (scoped := context.get("scoped")):
        return format_html("<code>{}</code>", subject)
    return format_html('<a class="name" href="{}">{}</a>', scoped.url_of(kind, subject), subject)


@register.simple_tag(takes_context=True)
def workload(context: Context, key: str) -> SafeString:
    kind, _, subject = key.partition("/")
    return format_html('<span class="kind">{}</span> {}', kind, named(context, kind, subject))


@register.simple_tag(takes_context=True)
def names(context: Context, kind: str, subjects: list[str], most: int = 8) -> SafeString:
    shown = format_html_join(", ", "{}", ((named(context, kind, each),) for each in subjects[:most]))
    return format_html("{} and {} more", shown, f"{len(subjects) - most:,}") if len(subjects) > most else shown


@register.simple_tag(takes_context=True)
def taint(context: Context, value: Taint | str) -> SafeString:
    parsed = Taint.from_text(value) if isinstance(value, str) else value
    scoped, entry = context.get("scoped"), look_up(parsed, settings.PODFIT_POLICY.known_taints)
    hint = " ".join(filter(None, (entry.meaning if entry else "", GLOSSARY.get(parsed.effect))))
    attributes = format_html('class="taint {}" title="{}"', parsed.effect, hint)
    if not scoped:
        return format_html("<span {}>{}</span>", attributes, parsed)
    return format_html('<a {} href="{}">{}</a>', attributes, scoped.url("taint", parsed), parsed)


@register.simple_tag
def term(word: str, shown: str = "") -> SafeString:
    """A Kubernetes term that explains itself on hover and on focus."""
    if word not in GLOSSARY:
        return format_html("{}", shown or word)
    return format_html('<dfn tabindex="0" title="{}">{}</dfn>', GLOSSARY[word], shown or word)


@register.filter
def sentence(clause: str) -> str:
    """A field's name, such as nodeSelector, keeps its own spelling."""
    return wording.sentence(clause) if clause.partition(" ")[0].islower() else f"{clause}."


@register.filter
def short_taint(value: Taint) -> SafeString:
    """For a narrow column, where the key's prefix would be all that showed. The key is cut before the value is."""
    key = value.key.rpartition("/")[2]
    return format_html("<span>{}</span><span>{}</span>", key, value.value and f"={value.value}")


@register.filter
def short_node(name: str) -> str:
    """Without its domain. Some clusters name their nodes by address."""
    host = name.partition(".")[0]
    return name if host.isdigit() else host


@register.simple_tag
def options(values: Iterable[str], chosen: str) -> SafeString:
    return format_html_join(
        "", '<option value="{0}"{1}>{0}</option>', ((each, " selected" * (each == chosen)) for each in values)
    )
