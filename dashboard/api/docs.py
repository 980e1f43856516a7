"""The OpenAPI description as a page, rendered here so that it needs no script from anywhere."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from dashboard.api.endpoints import api


def _type_of(schema: dict[str, Any]) -> str:
    if "$ref" in schema:
        return str(schema["$ref"].rpartition("/")[2])
    if "enum" in schema:
        return " | ".join(f'"{value}"' for value in schema["enum"])
    if "anyOf" in schema:
        return " | ".join(map(_type_of, schema["anyOf"]))
    if isinstance(inner := schema.get("additionalProperties"), dict):
        return f"{{name: {_type_of(inner)}}}"
    return f"[{_type_of(schema['items'])}]" if schema.get("items") else str(schema.get("type", "any"))


def docs(request: HttpRequest) -> HttpResponse:
    schema = api.get_openapi_schema()
    operations = [
        (path, get, _type_of(get["responses"][200]["content"]["application/json"]["schema"]))
        for path, methods in schema["paths"].items()
        for get in [methods["get"]]
    ]
    shapes = {
        name: [(field, _type_of(kind)) for field, kind in shape["properties"].items()]
        for name, shape in sorted(schema["components"]["schemas"].items())
        if name != "Paging"
    }
    return render(request, "api.html", {"operations": operations, "shapes": shapes})
