from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponseBase

from dashboard.views.forms import ListForm
from scheduling.engine.model.objects import Pod

View = Callable[..., HttpResponseBase]


def wants(request: HttpRequest, fragment: str) -> bool:
    """Whether htmx asks for just the element with this id."""
    return request.headers.get("HX-Target") == fragment


def is_fragment(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers and "X-Whole-Page" not in request.headers


def page_of[T](request: HttpRequest, items: list[T], size: int) -> Page[T]:
    return Paginator(items, size).get_page(ListForm.read(request.GET)["page"])


def shows_all(request: HttpRequest) -> bool:
    """Whether the reader asked for the lists that the page cuts short."""
    return bool(ListForm.read(request.GET)["all"])


def waiting_first(pod: Pod) -> tuple[bool, str]:
    return bool(pod.node), pod.name


def notify(request: HttpRequest, text: str) -> None:
    """Shows only this on the next page, so that a form sent twice is not answered twice."""
    for _superseded in messages.get_messages(request):
        pass
    messages.info(request, text)


def for_administrators(view: View) -> View:
    @wraps(view)
    def checked(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not request.user.is_superuser:
            raise PermissionDenied
        return view(request, *args, **kwargs)

    return checked
