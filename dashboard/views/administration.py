"""Who may see what: grants and accounts."""

from typing import Any

from django import forms
from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from dashboard.access.scope import account_label
from dashboard.models import Grant
from dashboard.viewpoint import viewer_of
from dashboard.views.common import for_administrators
from scheduling.engine.errors import InputError


class _AccountField(forms.ModelChoiceField):  # type: ignore[type-arg]
    def label_from_instance(self, obj: User) -> str:
        return account_label(obj)


class GrantForm(forms.ModelForm):  # type: ignore[type-arg]
    user = _AccountField(
        User.objects.filter(is_superuser=False), required=False, label="Or an account", empty_label="none"
    )
    namespaces = forms.RegexField(
        r"^(\*|[-a-z0-9]+( *, *[-a-z0-9]+)*)$",
        max_length=10_000,
        error_messages={"invalid": "Write namespaces' names separated by commas, or * for all."},
        widget=forms.TextInput({"placeholder": "shop, payments, or * for all"}),
    )

    class Meta:
        model = Grant
        fields = ("group", "user", "cluster", "namespaces")
        labels = {"group": "Sign-on group"}
        widgets = {"cluster": forms.TextInput({"placeholder": "a name, or * for all", "list": "clusters"})}

    def clean(self) -> dict[str, Any]:
        if bool(self.cleaned_data.get("group")) == bool(self.cleaned_data.get("user")):
            raise forms.ValidationError("Give either a group or an account.")
        return self.cleaned_data


@sensitive_post_parameters()
@for_administrators
def access(request: HttpRequest) -> HttpResponse:
    sent = request.POST.get("form")
    grant = GrantForm(request.POST if sent == "grant" else None, label_suffix="")
    account: UserCreationForm[User] = UserCreationForm(request.POST if sent == "account" else None, label_suffix="")
    account.fields["username"].widget.attrs.pop("autofocus")
    for form in (grant, account):
        if form.is_valid():
            form.save()
            return redirect("access")
    context = {
        "grant_form": grant,
        "account_form": account,
        "grants": Grant.objects.select_related("user").order_by("cluster", "group"),
        "users": User.objects.prefetch_related("groups").order_by("first_name", "username"),
    }
    return render(request, "access/access.html", context, status=400 if sent else 200)


@require_POST
@for_administrators
def revoke_grant(request: HttpRequest, pk: int) -> HttpResponse:
    get_object_or_404(Grant, pk=pk).delete()
    return redirect("access")


@require_POST
@for_administrators
def switch_user(request: HttpRequest, pk: int) -> HttpResponse:
    """Disabling an account also ends its sessions, tokens and guest links."""
    user = get_object_or_404(User, pk=pk)
    if user == viewer_of(request).user:
        raise InputError("You cannot disable your own account.")
    user.is_active = not user.is_active
    user.save(update_fields=["is_active"])
    return redirect("access")
