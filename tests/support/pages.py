"""Reads a page as a person does, with no browser."""

import re
from html import unescape

from django.utils.html import strip_tags


def words(response):
    return " ".join(unescape(strip_tags(response.text)).split())


def follow(client, response, label):
    """Opens the first link whose text starts with the label."""
    address = unescape(re.search(rf'href="([^"]+)">{re.escape(label)}', response.text)[1])
    return client.get(response.request["PATH_INFO"] + address if address.startswith("?") else address)


def filled_in(response, *names):
    """What a form would send for these time fields, left as they are."""
    fields = dict(re.findall(r'<input [^>]*name="(\w+)" value="([^"]*)"', response.text))
    return {name: value for name, value in fields.items() if name.removesuffix("_exact") in names}
