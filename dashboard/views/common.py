from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponseBase

T = TypeVar("T")
View = Callable[..., HttpResponseBase]


def wants(request: HttpRequest, fragment: str) -> bool:
    """Whether htmx asks for just the element with this id."""
    return request.headers.get("HX-Target") == fragment


def page_of(request: HttpRequest, items: list[T], size: int, parameter: str = "page") -> Page[T]:
    return Paginator(items, size).get_page(request.GET.get(parameter))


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
