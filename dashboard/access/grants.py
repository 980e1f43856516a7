"""Making a grant, and telling whether one opens what it seems to."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from django import forms
from django.contrib.auth.models import Group, User

from dashboard.access.scope import account_label
from dashboard.models import Grant
from scheduling.engine.wording import listing
from scheduling.models import StoredCluster
from scheduling.store.snapshots import assessments

_MOST_CHOICES = 20


class _AccountField(forms.ModelChoiceField):  # type: ignore[type-arg]
    def label_from_instance(self, obj: User) -> str:
        return account_label(obj)


class GrantForm(forms.Form):
    group = forms.CharField(max_length=150, required=False, label="Sign-on group")
    user = _AccountField(
        User.objects.filter(is_superuser=False),
        required=False,
        label="Or an account",
        empty_label="none",
        error_messages={"invalid_choice": "That account has been deleted, or is an administrator's."},
    )
    cluster = forms.CharField(
        max_length=253, widget=forms.TextInput({"placeholder": "a name, or * for all", "list": "clusters"})
    )
    namespaces = forms.RegexField(
        r"^(\*|[-a-z0-9]+( *, *[-a-z0-9]+)*)$",
        max_length=10_000,
        strip=True,
        error_messages={"invalid": "Write namespaces' names separated by commas, or * for all."},
        widget=forms.TextInput({"placeholder": "shop, payments, or * for all"}),
    )

    def clean_cluster(self) -> StoredCluster | None:
        """None stands for every cluster."""
        name = self.cleaned_data["cluster"]
        if name == Grant.EVERY:
            return None
        stored = {cluster.name: cluster for cluster in StoredCluster.objects.all()}
        if name in stored:
            return stored[name]
        if not stored:
            raise forms.ValidationError(f"There is no cluster {name}. None is stored yet: add it, or write * for all.")
        likeliest_first = get_close_matches(name.lower(), stored, n=len(stored), cutoff=0)
        choices = listing(likeliest_first, _MOST_CHOICES, "or")
        raise forms.ValidationError(f"There is no cluster {name}. Choose {choices}, or write * for all.")

    def clean_namespaces(self) -> str:
        """In one spelling, so that identical grants are equal."""
        return ", ".join(sorted({name.strip() for name in self.cleaned_data["namespaces"].split(",")}))

    def clean(self) -> dict[str, Any]:
        has_group, has_user = bool(self.cleaned_data.get("group")), bool(self.cleaned_data.get("user"))
        if has_group == has_user and not (self.has_error("group") or self.has_error("user")):
            raise forms.ValidationError("Give either a group or an account.")
        return self.cleaned_data

    def save(self) -> None:
        Grant.objects.get_or_create(
            **self.cleaned_data, every_cluster=self.cleaned_data["cluster"] is None, unknown_cluster=""
        )


def listed_grants() -> list[tuple[Grant, list[str]]]:
    """Each grant, with the reasons why it opens less than it says."""
    grants = Grant.objects.select_related("user", "cluster").order_by("-every_cluster", "cluster__name", "group", "pk")
    clusters = list(StoredCluster.objects.all())
    groups_in_use = set(Group.objects.filter(user__isnull=False).values_list("name", flat=True))
    # The collector's count of workloads names the namespaces with no need to load a cluster.
    namespaces = {
        stored: set(assessments.newest_assessment(stored).sizes)
        for stored in clusters
        if any(grant.opens(stored) and grant.namespaces != Grant.EVERY for grant in grants)
    }
    return [(grant, list(_doubts(grant, namespaces, groups_in_use))) for grant in grants]


def _doubts(grant: Grant, namespaces: dict[StoredCluster, set[str]], groups_in_use: set[str]) -> Iterator[str]:
    if grant.unknown_cluster:
        yield f"It opens nothing: no cluster was stored as {grant.unknown_cluster}. Revoke it, and grant anew."
        return
    if grant.user and not grant.user.is_active:
        yield "It opens nothing while the account is disabled."
    if grant.group and grant.group not in groups_in_use:
        yield f"Nobody who has signed on is in this group.{_suggestion(grant.group, groups_in_use)}"
    if grant.namespaces == Grant.EVERY:
        return
    collected = [names for stored, names in namespaces.items() if grant.opens(stored) and stored.head]
    if not collected:
        yield "There is no snapshot yet to check its namespaces against."
        return
    existing = set().union(*collected)
    lacking = f"{grant.cluster.name} has no" if grant.cluster else "No cluster has a"
    for name in grant.namespace_names:
        if name not in existing:
            yield f"{lacking} namespace {name} with anything in it.{_suggestion(name, existing)}"


def _suggestion(name: str, existing: set[str]) -> str:
    close = get_close_matches(name, existing, n=1, cutoff=0.7)
    return f" Did you mean {close[0]}?" if close else ""
