"""Asking for every object of a kind, in the way that costs the API server least."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import partial
from typing import Annotated, NamedTuple

import urllib3
from msgspec import Raw, Struct, field

from scheduling.engine.model import features
from scheduling.sources.kube.api import METADATA_ONLY, Api
from scheduling.sources.kube.background import in_background
from scheduling.sources.kube.protobuf_lists import ListStream
from scheduling.sources.wire.decoding import decode_at_any_depth
from scheduling.sources.wire.kinds import NODE, POD, Kind
lazy from scheduling.sources.wire.protobuf import Schema

# Most kinds end within the first page. It shows how many objects the others have.
FIRST_PAGE_SIZE = 500
# An API server spends time on each page in proportion to what is left of the list, so pages are large.
PAGE_SIZE = 5000
# A cache answers in one piece, and JSON is decoded only once it is whole.
_MOST_HELD_AS_JSON = 30_000
_START_OF_A_PAGE = 2048
_NEXT_PAGE = re.compile(rb'"continue":"([\w-]+)"')
_PROTOBUF = "application/vnd.kubernetes.protobuf"


class CacheUse(Enum):
    """Of the API server's watch cache, for a kind with many objects."""

    AS_IT_IS = auto()  # it may be behind, so only where nothing newer has been seen
    ONCE_CURRENT = auto()  # the server waits until the cache has caught up with etcd, or refuses
    NEVER = auto()


class ListMetadata(Struct, rename="camel"):
    resource_version: Annotated[str, 2]
    next_page: Annotated[str, 3] = field(default="", name="continue")
    remaining_item_count: Annotated[int, 4] = 0


class _JsonPage(Struct):
    metadata: ListMetadata
    items: list[Raw] | None


class Page(NamedTuple):
    metadata: ListMetadata
    json_items: Iterable[Raw] = ()
    protobuf_items: Iterable[bytes] = ()  # they arrive while they are read
    is_rest_from_cache: bool = False


def pages(api: Api, kind: Kind, cache_use: CacheUse = CacheUse.NEVER) -> Iterator[Page]:
    """Read each page's items before asking for the next, and all within `api.explaining`."""
    first = _json_page(_ask(api, kind, {"limit": str(FIRST_PAGE_SIZE)}).read())
    if not first.metadata.next_page:
        yield first
    elif cache_use != CacheUse.NEVER and _may_come_from_cache(api, kind, first.metadata):
        yield Page(first.metadata, is_rest_from_cache=True)
        yield from _pages_from(api, kind, _query_of_cache(cache_use, first.metadata))
    else:
        yield first
        yield from _pages_from(api, kind, {"continue": first.metadata.next_page})


def _may_come_from_cache(api: Api, kind: Kind, first: ListMetadata) -> bool:
    # Taints must never be behind, and nodes are few.
    if kind is NODE or kind.field_selector:
        return False
    if kind is not POD and not 0 < first.remaining_item_count <= _MOST_HELD_AS_JSON:
        return False
    # An older server would build its whole answer in memory.
    version = features.parse_version(api.version())
    return version is not None and features.LISTS_ARE_STREAMED.is_on(version)


def _query_of_cache(cache_use: CacheUse, first: ListMetadata) -> dict[str, str]:
    if cache_use == CacheUse.AS_IT_IS:
        return {"resourceVersion": "0"}
    return {"resourceVersion": first.resource_version, "resourceVersionMatch": "NotOlderThan"}


def _pages_from(api: Api, kind: Kind, query: dict[str, str]) -> Iterator[Page]:
    """The server prepares the next page while this one is still arriving, and while the caller reads it."""

    def ask(query: dict[str, str]) -> urllib3.BaseHTTPResponse:
        return _ask(api, kind, query | {"limit": str(PAGE_SIZE)}, _PROTOBUF if kind is POD else "")

    response = ask(query)
    while True:
        if response.headers.get("Content-Type") == _PROTOBUF:
            page = _protobuf_page(response)
            token = page.metadata.next_page
            coming = in_background(partial(ask, {"continue": token})) if token else None
        else:
            start = response.read(_START_OF_A_PAGE)
            found = _NEXT_PAGE.search(start.partition(b'"items"')[0])
            coming = in_background(partial(ask, {"continue": found[1].decode()})) if found else None
            page = _json_page(start + response.read())
        yield page
        if not page.metadata.next_page:
            return
        # A list of a custom kind has its metadata after its items.
        response = coming.result() if coming else ask({"continue": page.metadata.next_page})


def _ask(api: Api, kind: Kind, query: dict[str, str], preferred_type: str = "") -> urllib3.BaseHTTPResponse:
    accept = f"{preferred_type},application/json" if preferred_type else ""
    if kind.metadata_only:
        accept = METADATA_ONLY.format("List")
    return api.get(kind.path, kind.resource, query | {"fieldSelector": kind.field_selector}, accept)


def _json_page(body: bytes) -> Page:
    page = decode_at_any_depth(body, _JsonPage)
    return Page(page.metadata, json_items=page.items or [])


def _protobuf_page(response: urllib3.BaseHTTPResponse) -> Page:
    stream = ListStream(response.read)
    schema = Schema(ListMetadata)
    return Page(schema.read(schema.parse(stream.metadata)), protobuf_items=stream.items())
