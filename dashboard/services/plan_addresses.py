"""A plan in an address: `1=drain&1.pool=general&2=…`, or that text packed into `plan` where it is long."""

import base64
import zlib
from collections.abc import Mapping
from urllib.parse import parse_qsl, urlencode

from django.http import HttpRequest
from django.utils.encoding import escape_uri_path

from dashboard.services.freshness import stamp
from dashboard.services.plan_drafts import DraftStep
from dashboard.services.scoped_cluster import ScopedCluster
from scheduling.engine.errors import InputError
from scheduling.engine.plans.plan import MOST_STEPS

_LONGEST_READABLE = 1500
# Proxies refuse a request line or a Referer of over 8 KiB.
_LONGEST_ADDRESS = 6000
_LONGEST_UNPACKED = 2**20
# Links to a single what-if name its settings in the singular.
_SINGLE_SETTINGS = {
    "nodes": "nodes",
    "selector": "selector",
    "pool": "pool",
    "taint": "taints",
    "workload": "workloads",
}


def read_drafts(values: Mapping[str, str]) -> list[DraftStep]:
    """From an address, or from the form, whose fields have the same names."""
    if packed := values.get("plan"):
        values = dict(parse_qsl(_unpack(packed)))
    filled_in = {name: text.strip() for name, text in values.items() if text.strip()}
    if "action" in filled_in:
        return [_single_step(filled_in)]
    numbers = sorted((name for name in filled_in if name.isdecimal()), key=lambda name: (len(name), name))
    if len(numbers) > MOST_STEPS:
        raise InputError(f"A plan may have at most {MOST_STEPS} steps, and this has {len(numbers):,}.")
    drafts = {number: DraftStep(filled_in[number]) for number in numbers}
    for name, text in filled_in.items():
        number, _, setting = name.partition(".")
        if setting and number in drafts:
            drafts[number].typed[setting] = text
    return list(drafts.values())


def _single_step(values: Mapping[str, str]) -> DraftStep:
    draft = DraftStep(values["action"])
    for name, setting in _SINGLE_SETTINGS.items():
        if name in values and setting in draft.settings:
            draft.typed[setting] = values[name]
    return draft


def address_of_plan(scoped: ScopedCluster, drafts: list[DraftStep], *, grow: bool = False) -> str:
    """With the snapshot's time, so that whoever is sent it sees the same. Empty if it would be too long."""
    query = _as_query(drafts) | ({"grow": "1"} if grow else {})
    address = scoped.url("what-if", **query, at=snapshot_time(scoped))
    return address if len(address) <= _LONGEST_ADDRESS else ""


def pinned_address(request: HttpRequest, scoped: ScopedCluster) -> str:
    """This page's, with the snapshot's time."""
    query = request.GET.copy()
    query["at"] = snapshot_time(scoped)
    return f"{escape_uri_path(request.path)}?{query.urlencode(safe='/:')}"


def snapshot_time(scoped: ScopedCluster) -> str:
    return stamp(scoped.at if scoped.past else scoped.taken_at)


def _as_query(drafts: list[DraftStep]) -> dict[str, str]:
    query = {}
    for number, draft in enumerate(drafts, start=1):
        query[str(number)] = draft.verb
        query |= {f"{number}.{name}": text for name, text in draft.typed.items()}
    text = urlencode(query, safe="/:")
    if len(text) <= _LONGEST_READABLE:
        return query
    return {"plan": base64.urlsafe_b64encode(zlib.compress(text.encode(), 9), padded=False).decode()}


def _unpack(packed: str) -> str:
    damaged = InputError("The plan in this address is cut short or damaged: ask for the whole link again.")
    inflater = zlib.decompressobj()
    try:
        text = inflater.decompress(base64.urlsafe_b64decode(packed), _LONGEST_UNPACKED).decode()
    except (ValueError, zlib.error) as error:
        raise damaged from error
    if not inflater.eof:
        raise damaged
    return text
