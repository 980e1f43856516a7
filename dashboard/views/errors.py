from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string


def problem(request: HttpRequest, status: int, title: str, text: str) -> HttpResponse:
    template = (
        "parts/problem.html"
        if "HX-Request" in request.headers and "X-Whole-Page" not in request.headers
        else "problem.html"
    )
    context = {"title": title, "text": text, "v": request.__dict__.get("viewpoint")}
    return render(request, template, context, status=status)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return problem(request, 404, "Not found", "There is no page at this address.")


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return problem(request, 403, "Not allowed", "Only an administrator can do that.")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    text = "Reload the page and try again. If podfit is behind a proxy, PODFIT_URL must be the address that you opened."
    return problem(request, 403, "That form has expired", text)


def _without_database(status: int, title: str, text: str) -> HttpResponse:
    return HttpResponse(render_to_string("problem.html", {"title": title, "text": text}), status=status)


def unavailable() -> HttpResponse:
    return _without_database(
        503, "The database is not answering", "Try again in a moment. If it lasts, check the database."
    )


def server_error(request: HttpRequest) -> HttpResponse:
    return _without_database(
        500, "podfit has a fault", "The server's log says where. Nothing in the cluster was changed."
    )
