"""The API's interactive documentation: ninja's Swagger UI, from ninja's own static files."""

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.csp import CSP
from django.views.decorators.csp import csp_override
from ninja.openapi.docs import Swagger

from dashboard.api.endpoints import api


class _Page(Swagger):
    # Ninja's own template names no language, has no viewport, and does not lead back to podfit.
    template = "api.html"


# Swagger UI's style sheet holds its icons as data: addresses.
@csp_override(settings.SECURE_CSP | {"img-src": [CSP.SELF, "data:"]})
def docs(request: HttpRequest) -> HttpResponse:
    # The validator is another host, and deep links nest a link in each button, which screen readers cannot use.
    return _Page(settings={"validatorUrl": None, "deepLinking": False}).render_page(request, api)
