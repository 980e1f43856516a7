from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from django.contrib.auth.middleware import LoginRequiredMiddleware
from django.contrib.auth.views import redirect_to_login
from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.cache import patch_cache_control, patch_vary_headers
from django.utils.deprecation import MiddlewareMixin
from django_htmx.http import HttpResponseClientRedirect

from dashboard.access.secrets import SignOnLapsed
from dashboard.services.times import zone_named
from dashboard.views.errors import problem, unavailable, wrong_method
from scheduling.engine.errors import Conflict, InputError
from scheduling.models import Snapshot


class SignInMiddleware(LoginRequiredMiddleware):
    """Every view needs sign-in unless it says otherwise."""

    def process_view(self, request: HttpRequest, *arguments: Any) -> Any:
        try:
            return super().process_view(request, *arguments)
        except OperationalError, InterfaceError:
            return unavailable(request)

    def handle_no_permission(self, request: HttpRequest, view_func: Callable[..., Any]) -> Any:
        if "HX-Request" in request.headers:
            # The sign-in form must not land inside a fragment's place on the page.
            page = _local_part(request.headers.get("HX-Current-URL", ""))
            return HttpResponseClientRedirect(redirect_to_login(page).url, status=401)
        if request.method == "POST":
            # Signing in ends with a GET, which the form's page answers and its action may not.
            return redirect_to_login(_local_part(request.headers.get("Referer", "")))
        return super().handle_no_permission(request, view_func)


def _local_part(address: str) -> str:
    try:
        page = urlsplit(address)
    except ValueError:
        return reverse("home")
    return f"{page.path}?{page.query}".rstrip("?") or reverse("home")


class TimeZoneMiddleware:
    """Pages show times in the zone that page.js has put in a cookie, and otherwise in UTC."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self._get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        with timezone.override(zone_named(request.COOKIES.get("podfit_zone", "UTC"))):
            return self._get_response(request)


class ProblemMiddleware(MiddlewareMixin):
    """Turns foreseeable failures into a page or fragment that says what to do next."""

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        # Postgres cannot compare with a NUL, and no name has one.
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return problem(request, 400, "That address is not valid", "It has a NUL character in it.")
        return None

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, Http404):
            return problem(request, 404, "Not found", str(error))
        if isinstance(error, Snapshot.DoesNotExist):
            return problem(request, 404, "Not found", "That snapshot has just been pruned: choose a later time.")
        if isinstance(error, SignOnLapsed):
            return problem(request, 401, "This token is paused", str(error))
        if isinstance(error, InputError | Conflict):
            return problem(request, 400, "That cannot be done", str(error))
        if isinstance(error, OperationalError | InterfaceError):
            return unavailable(request)
        return None

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if response.status_code == 405:
            response = wrong_method(request, response.headers["Allow"])
        # One address serves a page and its fragments, and neither should outlast a sign-out in a cache.
        patch_vary_headers(response, ["HX-Request", "HX-Target"])
        patch_cache_control(response, private=True, no_store=True)
        response.headers["X-Robots-Tag"] = "noindex, nofollow"
        return response
