"""Who may see what: grants and accounts."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from axes.utils import reset as forget_failed_sign_ins
from django.contrib.auth.forms import SetPasswordForm, UserCreationForm
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from dashboard.access import accounts, submissions
from dashboard.access.grants import GrantForm, listed_grants
from dashboard.access.scope import account_label
from dashboard.models import Grant, WithheldGroups
from dashboard.views.common import View, for_administrators, notify
from scheduling.engine.errors import InputError


def _one_change_at_a_time(view: View) -> View:
    """For administrators. Two who remove each other cannot both succeed, so one always remains."""

    @wraps(view)
    def locked(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        if request.method != "POST":
            return view(request, **arguments)
        with transaction.atomic():
            administrators = User.objects.filter(is_superuser=True, is_active=True).order_by("pk")
            if request.user not in list(administrators.select_for_update(no_key=True)):
                raise PermissionDenied
            return view(request, **arguments)

    return sensitive_post_parameters()(for_administrators(locked))


@_one_change_at_a_time
def access(request: HttpRequest) -> HttpResponse:
    sent = request.POST.get("form")
    grant = GrantForm(request.POST if sent == "grant" else None, label_suffix="")
    account: UserCreationForm[User] = UserCreationForm(request.POST if sent == "account" else None, label_suffix="")
    account.fields["username"].widget.attrs.pop("autofocus")
    if sent and submissions.was_received(request):
        return redirect("access")
    for form in (grant, account):
        if form.is_valid():
            submissions.receive(request)
            form.save()
            return redirect("access")
    context = {
        "grant_form": grant,
        "account_form": account,
        "grants": listed_grants(),
        "users": User.objects.prefetch_related("groups").order_by("first_name", "username"),
        "withheld": set(WithheldGroups.objects.values_list("user", flat=True)),
    }
    return render(request, "access/access.html", context, status=400 if sent else 200)


@require_POST
@_one_change_at_a_time
def revoke_grant(request: HttpRequest, pk: int) -> HttpResponse:
    Grant.objects.filter(pk=pk).delete()
    notify(request, "The grant is revoked.")
    return redirect("access")


def _another_account(request: HttpRequest, pk: int) -> User:
    user = User.objects.filter(pk=pk).first()
    if not user:
        raise Http404("That account has been deleted.")
    if user == request.user:
        raise InputError("This is your own account. Only another administrator can disable, reset or delete it.")
    return user


@_one_change_at_a_time
def manage_user(request: HttpRequest, pk: int) -> HttpResponse:
    """Its page, whose own form resets the password."""
    user = _another_account(request, pk)
    is_sent = request.method == "POST"
    if is_sent and not accounts.is_local(user):
        raise InputError("This account has no password in podfit, and cannot be given one.")
    form = SetPasswordForm(user, request.POST if is_sent else None, label_suffix="")
    if form.is_valid():
        if submissions.receive(request).is_first:
            accounts.set_password(user, form.cleaned_data["new_password1"])
            forget_failed_sign_ins(username=user.username)
        notify(request, f"{account_label(user)} has a new password, and is signed out everywhere.")
        return redirect("access")
    context = {
        "account": user,
        "form": form,
        "is_local": accounts.is_local(user),
        "is_sign_on": accounts.is_sign_on(user),
    }
    return render(request, "access/user.html", context, status=400 if is_sent else 200)


@require_POST
@_one_change_at_a_time
def disable_user(request: HttpRequest, pk: int) -> HttpResponse:
    return _switch(request, pk, accounts.disable)


@require_POST
@_one_change_at_a_time
def enable_user(request: HttpRequest, pk: int) -> HttpResponse:
    return _switch(request, pk, accounts.enable)


def _switch(request: HttpRequest, pk: int, change: Callable[[User], None]) -> HttpResponse:
    """A form that is sent again only says how the account stands."""
    user = _another_account(request, pk)
    if submissions.receive(request).is_first:
        change(user)
        user.refresh_from_db()
    if user.is_active:
        notify(request, f"{account_label(user)} can sign in.")
    else:
        notify(request, f"{account_label(user)} is disabled. Its sessions, tokens and links have ended for good.")
    return redirect("access")


@require_POST
@_one_change_at_a_time
def delete_user(request: HttpRequest, pk: int) -> HttpResponse:
    if User.objects.filter(pk=pk).exists():
        _another_account(request, pk).delete()
    notify(request, "The account is deleted, with its grants, tokens and links.")
    return redirect("access")
