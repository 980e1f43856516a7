"""Pages, fragments and API calls, timed over HTTP against a running podfit."""

import gzip
import json
import random
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from itertools import count
from typing import Any

import urllib3

from benchmarks.measuring import percentile, report
from tests.support.browser import chromium

_MANIFEST = '{"kind": "Pod", "metadata": {"name": "new"}, "spec": {"containers": [{"name": "c"}]}}'
_PLAN = "1=cordon&1.nodes={}&2=taint&2.nodes={}&2.taints=x:NoSchedule&3=drain&3.nodes={}"
_FRAMES = """async () => {
  const scroller = document.querySelector('.scroller'), times = [];
  for (let step = 0; step < 90; step++) {
    scroller.scrollTo(step * 14, step * 8);
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, n) => time - times[n]);
}"""


def _deployment(replicas: int) -> str:
    labels = {"app": "new"}
    container = {"name": "c", "image": "new:1", "resources": {"requests": {"cpu": "100m"}}}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    return json.dumps({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "new"}, "spec": spec})


class Reader:
    """A signed-in person. Each visit picks its pod, node or workload at random, so little is cached by luck."""

    def __init__(self, login_url: str, slug: str) -> None:
        self._http, self._random = urllib3.PoolManager(maxsize=20, retries=False, timeout=120), random.Random(1)
        self.origin, self._base = login_url.partition("/login/")[0], f"/c/{slug}/"
        cookies = self._http.request("GET", login_url, redirect=False).headers.getlist("Set-Cookie")
        self.cookies = dict(cookie.partition(";")[0].split("=", 1) for cookie in cookies)
        self._api = f"/api/v1/clusters/{slug}/"
        self.visits = self._plan()

    def fetch(self, path: str, target: str = "", form: dict[str, str] | None = None) -> tuple[float, str]:
        headers = {"Cookie": "; ".join(map("=".join, self.cookies.items())), "Accept-Encoding": "gzip"}
        headers |= {"X-CSRFToken": self.cookies["podfit_csrf"]} | (
            {"HX-Request": "true", "HX-Target": target} if target else {}
        )
        url, began = self.origin + (path if path.startswith("/") else self._base + path), time.perf_counter()
        response = self._http.request(
            "POST" if form else "GET", url, fields=form, headers=headers, decode_content=False
        )
        seconds = time.perf_counter() - began
        if response.status != 200:
            raise RuntimeError(f"{url} answered {response.status}")
        is_zipped = response.headers.get("Content-Encoding") == "gzip"
        return seconds, (gzip.decompress(response.data) if is_zipped else response.data).decode()

    def _links(self, paths: Iterable[str], pattern: str) -> Callable[[], str]:
        found = sorted({unescape(each) for path in paths for each in re.findall(pattern, self.fetch(path)[1])})
        return lambda: self._random.choice(found)

    def _plan(self) -> dict[str, Callable[[], tuple[float, str]]]:
        get, pick, links = self.fetch, self._random.randrange, self._links
        matrices = [f"matrix/?page={page}" for page in (1, 2, 9, 23, 40, 300)]
        stuck = links(
            ["?rule=TaintToleration", "?rule=InterPodAffinity", "?rule=NodeResourcesFit"], r'/pods/([^"]*stuck-[^"]+)/"'
        )
        running = links(["search/?q=stuck", "search/?q=agent-1"], r'/pods/([^"]+)/"')
        workload = links([*matrices, "search/?q=agent"], r'/workloads/([^"]+)/"')
        cell = links(matrices, r'href="(\?row=[^"]+)"')
        unfold = links(matrices[:1], r'href="(\?[^"]*(?:unfold|open)=[^"]+)"')
        node, pool = (
            links(["pools/general/", "pools/tenant-1/"], r'/nodes/([^"]+)/"'),
            links(["pools/"], r'/pools/([^"]+)/"'),
        )
        taint = links(["pools/"], r'/taints/([^"]+)/"')

        def pin() -> tuple[float, str]:
            subject = stuck()
            number = re.findall(r'name="snapshot" value="(\d+)"', get(f"pods/{subject}/")[1])[0]
            return get("pin/", "link", {"kind": "Pod", "subject": subject, "snapshot": number})

        pinned = re.findall(r'(/d/\w+/)"', pin()[1])[0]
        return {
            "overview": lambda: get(""),
            "status poll": lambda: get("status/?shown=1", "status"),
            "search box": lambda: get(f"search/?q=service-{pick(100)}", "suggestions"),
            "matrix": lambda: get(f"matrix/?page={pick(1, 60)}"),
            "matrix, filtered": lambda: get(f"matrix/?q=service-{pick(100)}&lens=taints", "grid"),
            "matrix, unfolded": lambda: get(f"matrix/{unfold()}", "grid"),
            "matrix cell": lambda: get(f"matrix/{cell()}", "panel"),
            "pending pod, with fixes": lambda: get(f"pods/{stuck()}/"),
            "any pod": lambda: get(f"pods/{running()}/"),
            "workload": lambda: get(f"workloads/{workload()}/"),
            "copy link": pin,
            "pinned link": lambda: get(pinned),
            "pools": lambda: get("pools/"),
            "pool": lambda: get(f"pools/{pool()}/"),
            "node": lambda: get(f"nodes/{node()}/"),
            "taint": lambda: get(f"taints/{taint()}/"),
            "history": lambda: get("history/"),
            "audit": lambda: get(f"audit/?page={pick(1, 5)}"),
            "manifest": lambda: get("manifest/", form={"manifest": _MANIFEST}),
            "manifest, a Deployment": lambda: get("manifest/", form={"manifest": _deployment(pick(1, 20))}),
            "plan, empty": lambda: get("what-if/"),
            "plan, one node's drain": lambda: get(f"what-if/?1=drain&1.nodes={node()}"),
            "plan, three steps": lambda: get(f"what-if/?{_PLAN.format(node(), node(), node())}"),
            "workload's timeline": lambda: get(f"history/?workload={workload()}"),
            "API explain, one pod": lambda: get(f"{self._api}explain?name={stuck()}"),
            "API explain, a page": lambda: get(f"{self._api}explain?offset={pick(15)}"),
            "API audit": lambda: get(f"{self._api}audit"),
            "API history": lambda: get(f"{self._api}history"),
        }

    def time_pages(self, rounds: int, verbose: bool) -> None:
        times, sizes = defaultdict(list), defaultdict(list)
        for _ in range(rounds):
            for name, visit in self.visits.items():
                seconds, text = visit()
                times[name].append(seconds * 1000)
                sizes[name].append(len(text.encode()) // 1000)

        def figures(names: list[str]) -> str:
            every = [each for name in names for each in times[name]]
            largest = max(each for name in names for each in sizes[name])
            return f"p50 {percentile(every, 0.5):.0f} ms, p95 {percentile(every, 0.95):.0f} ms, at most {largest} KB"

        slowest = sorted(times, key=lambda name: -percentile(times[name], 0.95))
        report(f"all {len(times)} kinds of page and call", figures(slowest))
        for name in slowest if verbose else slowest[:3]:
            report(f"  {name}", figures([name]))

    def time_what_if(self) -> None:
        for title, query in (
            ("what-if: NoExecute on the largest pool", "action=taint&pool=general&taint=x:NoExecute"),
            ("what-if: drain pool spot", "action=drain&pool=spot"),
            ("what-if: taint a small pool", "action=taint&pool=tenant-1&taint=x:NoSchedule"),
        ):
            report(title, f"{self.fetch(f'what-if/?{query}')[0]:.2f} s")

    def time_history(self) -> None:
        node = re.findall(r'/nodes/([^"]+)/"', self.fetch("pools/general/")[1])[0]
        queries = (
            "",
            "range=30d",
            "pool=general",
            f"node={node}",
            "key=old-7",
            "change=lost",
            "effect=NoExecute",
            "page=20",
        )
        worst = max((min(self.fetch(f"history/?{query}")[0] for _ in range(3)), query) for query in queries)
        report("history page with a million changes, worst filter", f"{worst[0] * 1000:.0f} ms", worst[1])

    def time_crowd(self, people: int, seconds: float) -> None:
        """Each clicks on something, reads for one to three seconds, and clicks again."""
        deadline, visits = time.monotonic() + seconds, list(self.visits.values())

        def browse(person: int) -> list[float]:
            draw, times = random.Random(person), []
            for _ in count():
                time.sleep(draw.uniform(1, 3) if times else draw.uniform(0, 2))
                if time.monotonic() > deadline:
                    break
                times.append(draw.choice(visits)()[0] * 1000)
            return times

        with ThreadPoolExecutor(people) as pool:
            times = [each for own in pool.map(browse, range(people)) for each in own]
        report(
            f"{people} people browsing, no errors",
            f"p50 {percentile(times, 0.5):.0f} ms, p95 {percentile(times, 0.95):.0f} ms",
        )

    def time_chromium(self) -> None:
        with chromium() as browser:
            page: Any = browser.new_page(viewport={"width": 1440, "height": 900})
            page.context.add_cookies([{"name": n, "value": v, "url": self.origin} for n, v in self.cookies.items()])
            began = time.perf_counter()
            page.goto(f"{self.origin}{self._base}matrix/")
            page.evaluate("new Promise(requestAnimationFrame)")
            seconds, frames = time.perf_counter() - began, page.evaluate(_FRAMES)
        report(
            "matrix in Chromium: loaded; frames while scrolling",
            f"{seconds:.2f} s; p95 {percentile(frames, 0.95):.0f} ms",
        )
