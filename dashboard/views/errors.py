"""What a failure looks like: a page, a fragment of one, or JSON under /api/."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from dashboard.views.accounts import stale_sign_in_or_out
from dashboard.views.common import is_fragment


def is_for_api(request: HttpRequest) -> bool:
    return f"{request.path_info}/".startswith("/api/")


def _api_error(status: int, title: str, text: str) -> HttpResponse:
    return JsonResponse({"error": f"{title}. {text}".strip()}, status=status)


def problem(request: HttpRequest, status: int, title: str, text: str) -> HttpResponse:
    if is_for_api(request):
        return _api_error(status, title, text)
    template = "parts/problem.html" if is_fragment(request) else "problem.html"
    context = {"title": title, "text": text, "scoped": request.__dict__.get("scoped")}
    return render(request, template, context, status=status)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if is_for_api(request):
        return problem(request, 404, "Not found", "The API has no such address: /api/v1/docs lists those that it has.")
    return problem(request, 404, "Not found", "There is no page at this address.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return problem(request, 403, "Not allowed", "Only an administrator can do that.")


def wrong_method(request: HttpRequest, allowed: str) -> HttpResponse:
    if allowed == "POST":
        response = problem(request, 405, "Nothing was done", "This address is for a button: go back and press it.")
    else:
        response = problem(request, 405, "Method not allowed", f"This address answers only {allowed}.")
    response.headers["Allow"] = allowed
    return response


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    text = (
        "Go back, reload the page and try again. "
        "If podfit is behind a proxy, PODFIT_URL must be the address that you opened."
    )
    return stale_sign_in_or_out(request) or problem(request, 403, "That form has expired", text)


def _without_database(request: HttpRequest, status: int, title: str, text: str) -> HttpResponse:
    if is_for_api(request):
        return _api_error(status, title, text)
    return HttpResponse(render_to_string("problem.html", {"title": title, "text": text}), status=status)


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    text = "It is malformed or too large, names a host that is not podfit's, or its sign-in ended meanwhile."
    return _without_database(request, 400, "That request cannot be answered", text)


def unavailable(request: HttpRequest) -> HttpResponse:
    text = "Try again in a moment. If it lasts, check the database."
    return _without_database(request, 503, "The database is not answering", text)


def server_error(request: HttpRequest) -> HttpResponse:
    text = "The server's log says where. Nothing in the cluster was changed."
    return _without_database(request, 500, "podfit has a fault", text)
