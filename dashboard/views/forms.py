"""What the pages take from an address or a posted form. services/parameters.py has what the API takes too."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import Any

from django import forms
from django.core.files.uploadedfile import UploadedFile
from django.http import QueryDict
from django.utils.datastructures import MultiValueDict

from dashboard.services.choices import check_choice
from dashboard.services.chronicle import KINDS
from dashboard.services.times import INSTANT, parse_end, parse_time, zone_named
from scheduling.engine.audit.finding import FINDING_IDS
from scheduling.engine.errors import InputError

RANGES = {"1h": timedelta(hours=1), "24h": timedelta(days=1), "7d": timedelta(days=7), "30d": timedelta(days=30)}
GUEST_DAYS = (1, 7, 30)
DEFAULT_GUEST_DAYS = 7
_LAST_HISTORY_PAGE = 999_999
_LONGEST_SEARCH = 300
_FRACTION_OF_A_SECOND = re.compile(r"\d[.,]\d")


class PageForm(forms.Form):
    @classmethod
    def read(cls, values: QueryDict, files: MultiValueDict[str, UploadedFile[Any]] | None = None) -> dict[str, Any]:
        """The cleaned fields. A mistake is raised, for the page or the middleware to show."""
        form = cls(values, files)
        for name, mistakes in form.errors.items():
            raise InputError(f"{name}: {mistakes[0]}")
        return form.cleaned_data


class Text(forms.CharField):
    """Typed by hand, so the spaces around it are dropped."""

    def __init__(self) -> None:
        super().__init__(required=False)


class Name(forms.CharField):
    """From a link, so it is exact."""

    def __init__(self) -> None:
        super().__init__(required=False, strip=False)


class Verbatim(forms.Field):
    """Just as it was sent, and None where it was not."""

    def __init__(self) -> None:
        super().__init__(required=False)


class Names(Verbatim):
    widget = forms.MultipleHiddenInput


class Flag(forms.BooleanField):
    def __init__(self) -> None:
        super().__init__(required=False)


class Choice(Name):
    """A mistake is answered with the closest choices, which Django's own field does not name."""

    def __init__(self, noun: str, choices: tuple[str, ...]) -> None:
        super().__init__()
        self.noun = noun
        self.choices = choices

    def validate(self, value: str) -> None:
        check_choice(self.noun, value, self.choices)


class Number(Verbatim):
    """Anything but a whole number counts as 0."""

    def to_python(self, value: str | None) -> int:
        return int(value[:18]) if value and value.isdecimal() else 0


class _FilesInput(forms.FileInput):
    allow_multiple_selected = True


class Files(Verbatim):
    widget = _FilesInput

    def validate(self, value: list[UploadedFile[Any]]) -> None:
        if not value:
            raise InputError("Choose at least one file.")


class _TimeInput(forms.TextInput):
    def value_from_datadict(self, data: Mapping[str, Any], files: object, name: str) -> tuple[str, str, str]:
        return data.get(name, ""), data.get(f"{name}_exact", ""), data.get(f"{name}_zone", "")


class Time(Verbatim):
    """Pages show whole seconds, but snapshots fall between them, and several can share one.

    A field that was left as filled in stands for the exact time that came with it. Any other whole second takes in
    all that a page shows as happening in that second.
    """

    widget = _TimeInput

    def __init__(self, *, starts_range: bool = False) -> None:
        super().__init__()
        self.starts_range = starts_range

    def to_python(self, value: Any) -> datetime | None:
        text, exact_text, zone_name = value
        # The zone is in the address, so that it means the same to whoever it is sent to.
        zone = zone_named(zone_name or "UTC")
        if not zone:
            raise InputError(f"{zone_name[:60]!r} is not a time zone: write it like Europe/Paris.")
        time = parse_time(text, zone) if self.starts_range else parse_end(text, zone)
        if not time or _FRACTION_OF_A_SECOND.search(text):
            return time
        exact = parse_time(exact_text)
        # By the clock, which shows an hour twice when summer time ends.
        if exact and exact.replace(microsecond=0).astimezone(zone) == time.astimezone(zone):
            return exact
        return time if self.starts_range else time + timedelta(seconds=1) - INSTANT


class PastTimeForm(PageForm):
    at = Time()


class ListForm(PageForm):
    """The paginator makes the best of any page number."""

    page = Text()
    all = Flag()


class HomeForm(PageForm):
    cluster = Name()


class UploadForm(PageForm):
    files = Files()  # type: ignore[assignment]  # Django keeps fields apart from attributes
    name = Text()


class OverviewForm(PageForm):
    rule = Name()  # whose group is open


class StatusForm(PageForm):
    shown = Name()


class SearchForm(PageForm):
    q = Text()

    def clean_q(self) -> str:
        return str(self.cleaned_data["q"])[:_LONGEST_SEARCH]


class MatrixForm(PageForm):
    lens = Name()
    fold = Flag()
    page = Text()
    columns = Text()
    # Which rows
    ns = Name()
    q = Name()
    workload = Verbatim()
    problems = Flag()
    open = Names()
    # Which columns
    pool = Name()
    node = Verbatim()
    label = Name()
    taint = Text()
    unfold = Names()
    snapshot = Number()  # of the grid that a panel or a download belongs to
    # The cell in the panel
    row = Name()
    col = Name()


class RangeForm(PageForm):
    since = Time(starts_range=True)
    until = Time()
    range = Choice("range", tuple(RANGES))


class ChronicleForm(PageForm):
    kind = Names()
    workload = Text()

    def clean_kind(self) -> tuple[str, ...]:
        """Repeated or with commas between, and `all` for every one."""
        asked = [kind for kinds in self.cleaned_data["kind"] or () for kind in kinds.split(",")]
        for kind in asked:
            check_choice("kind", kind, (*KINDS, "all"))
        return tuple(kind for kind in KINDS if kind in asked or "all" in asked)


class HistoryPageForm(PageForm):
    page = Number()

    def clean_page(self) -> int:
        return min(max(1, int(self.cleaned_data["page"])), _LAST_HISTORY_PAGE)


class HistoryCsvForm(PageForm):
    list = Choice("list", ("changes", "consequences", "device_changes", "device_consequences"))


class ActionForm(PageForm):
    node = Name()
    pool = Name()
    list = Name()
    page = Text()


class CompareForm(PageForm):
    since = Time()
    until = Time()
    all = Flag()


class AuditForm(PageForm):
    id = Choice("finding", tuple(FINDING_IDS))
    muted = Flag()


class MuteForm(PageForm):
    finding = Name()
    incident = Text()
    note = Verbatim()


class ManifestForm(PageForm):
    manifest = Verbatim()
    namespace = Text()


class PinForm(PageForm):
    kind = Name()
    subject = Name()
    snapshot = Number()


class GuestLinkForm(PageForm):
    days = Verbatim()

    def clean_days(self) -> int:
        days = self.cleaned_data["days"]
        if days is None:
            return DEFAULT_GUEST_DAYS
        if days not in map(str, GUEST_DAYS):
            raise InputError("A guest link can last 1, 7 or 30 days.")
        return int(days)
