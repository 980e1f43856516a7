"""A page's HTML without its templates' line breaks, which a browser shows as one space or as none."""

import re

_VERBATIM = re.compile(r"(<pre\b.*?</pre>|<textarea\b.*?</textarea>)", re.DOTALL)
_CONTAINER = "(?:a|div|p|li|h1|h2|td|th|summary)"
_BREAK_AFTER_OPENING_TAG = re.compile(rf"(<{_CONTAINER}\b[^>]*>)\n")
_BREAK_BEFORE_CLOSING_TAG = re.compile(rf"\n(</{_CONTAINER}>)")


def _fold(html):
    html = re.sub(r"\s*\n\s*", "\n", html)
    html = _BREAK_AFTER_OPENING_TAG.sub(r"\1", html)
    html = _BREAK_BEFORE_CLOSING_TAG.sub(r"\1", html)
    return html.replace("\n", " ")


def folded_text(response):
    text = response.content.decode(response.charset)
    if not response.get("Content-Type", "").startswith("text/html"):
        return text
    return "".join(piece if _VERBATIM.match(piece) else _fold(piece) for piece in _VERBATIM.split(text))
