"""Django renders a misspelt variable as nothing. Here it renders a marker, which no page may hold."""

import re
from copy import deepcopy
from urllib.parse import unquote

import pytest
from django.template import engines

from tests.dashboard.test_urls import requests, send  # noqa: F401 (a fixture)
from tests.support.site import text_of

# A form shows what was sent, and nothing for a parameter that was not.
OPTIONAL = ("request.GET.", "request.POST.")


@pytest.fixture(autouse=True)
def marked_undefined_variables(settings):
    templates = deepcopy(settings.TEMPLATES)
    templates[0]["OPTIONS"]["string_if_invalid"] = "UNDEFINED(%s)"
    settings.TEMPLATES = templates


def undefined_in(text):
    names = re.findall(r"UNDEFINED\((.*?)\)", unquote(text))
    return {name for name in names if not name.startswith(OPTIONAL)}


def test_a_misspelt_variable_is_noticed():
    text = engines["django"].from_string("{{ pod.nmae }}").render({"pod": {"name": "web"}})
    assert undefined_in(text) == {"pod.nmae"}


@pytest.mark.parametrize("person", ["owner", "shopper"])
def test_no_page_outputs_an_undefined_variable(requests, request, person):  # noqa: F811
    client = request.getfixturevalue(person)
    undefined = {path: undefined_in(text_of(send(client, path, *form))) for _, path, *form in requests}
    assert {path: names for path, names in undefined.items() if names} == {}
