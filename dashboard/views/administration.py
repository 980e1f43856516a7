"""Who may see what: grants and accounts."""

from django.contrib.auth.forms import UserCreationForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from dashboard.access.grants import GrantForm, listed_grants
from dashboard.models import Grant
from dashboard.viewpoint import viewer_of
from dashboard.views.common import for_administrators
from scheduling.engine.errors import InputError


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
        "grants": listed_grants(),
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
