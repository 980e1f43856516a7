"""Names, labels and messages stay text wherever they go. A dump need not have passed Kubernetes' validation."""

import csv
import re
from html import unescape

import pytest

from tests.support import builders as b
from tests.support import site
from tests.support.site import text_of

MARKUP = '<b x="1">\'/../?#%0A\n.'
FORMULA = "=cmd|' /c calc'!A1"


@pytest.fixture
def hostile(db):
    def objects(*taints):
        tolerations = [{"key": MARKUP, "value": f"{MARKUP}2"}]
        return [
            b.node(MARKUP, *taints, pool=MARKUP, labels={MARKUP: MARKUP}),
            b.node(FORMULA, *taints, pool=FORMULA),
            b.with_pods(b.deployment(MARKUP.replace("/", ""), *tolerations), MARKUP, None),
            b.pod(MARKUP, on=MARKUP),
            b.pod(FORMULA, namespace="@sum", said=f"0/2 nodes are available: 2 {MARKUP}."),
            b.pod("[click](http://x)`", selector={"a|b": "```"}),
        ]

    site.store(objects(), minutes_ago=5)
    site.store(objects({"key": MARKUP, "value": MARKUP, "effect": "NoSchedule"}))


def test_no_page_that_links_lead_to_has_markup_from_a_name(hostile, owner):
    waiting, seen = ["/c/prod/", "/c/prod/search/?q=b"], set()
    while waiting and len(seen) < 120:
        if (address := waiting.pop(0)) in seen:
            continue
        seen.add(address)
        response = owner.get(address)
        page = text_of(response)
        assert response.status_code == 200 or ("nodes=" in address and response.status_code == 400), address
        if ".csv" not in address:
            assert "<b x" not in page, address
            waiting += [unescape(each) for each in re.findall(r'href="(/c/[^"]+)"', page)]
    assert {address.split("/")[3] for address in seen} >= {
        "pods",
        "workloads",
        "nodes",
        "pools",
        "taints",
        "history",
        "matrix",
    }


@pytest.mark.parametrize("name", ["matrix.csv", "history.csv"])
def test_no_cell_of_a_download_is_a_formula(hostile, owner, name):
    cells = {
        cell for row in csv.reader(text_of(owner.get(f"/c/prod/{name}")).splitlines(keepends=True)) for cell in row
    }
    assert f"'{FORMULA}" in cells
    assert not any(cell.startswith(("=", "@", "+", "-")) for cell in cells)


def test_markdown_has_no_link_tag_or_broken_table_from_a_name(hostile, owner):
    page = owner.get("/c/prod/pods/default/[click](http://x)`/").text
    markdown = unescape(re.search(r"<textarea hidden>(.*?)</textarea>", page, re.DOTALL)[1])
    prose = re.sub(r"(`{3,})sh\n.*?\n\1", "", markdown, flags=re.DOTALL)
    assert r"\[click\](http\://x)\`" in prose
    assert not re.search(r"(?<!\\)[<\[`]", prose)
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in prose.splitlines() if line.startswith("|")} == {4}
