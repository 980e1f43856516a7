"""Edits a real node's taints, and judges a stored history against what was truly done."""

import random
from datetime import UTC, datetime

from tests.support.builders import node, taint


class Edits:
    """No two edits are alike, since each taint has a value of its own."""

    def __init__(self, plane, name):
        self.name, self._plane, self._random = name, plane, random.Random(0)
        self.path = plane.path_of(plane.create(node(name)))
        self.taints = {}
        self.truth = {}  # when each (change, taint, previous) was asked for, in order

    def add(self, effect="NoSchedule"):
        return self._set(f"key-{len(self.truth)}", effect)

    def remove(self, text):
        self._set(text.partition("=")[0], None)

    def at_random(self):
        key = self._random.choice("abc")
        self._set(key, None if key in self.taints and self._random.random() < 0.6 else "NoSchedule")

    def _set(self, key, effect):
        old, new = self.taints.pop(key, ""), f"{key}={len(self.truth)}:{effect}" if effect else ""
        self.taints |= {key: new} if new else {}
        edit = ("changed", new, old) if old and new else ("added", new, "") if new else ("removed", old, "")
        self.truth[edit] = datetime.now(UTC)
        self._plane.patch(self.path, {"spec": {"taints": [taint(each) for each in self.taints.values()]}})
        return new

    def add_and_await(self, site):
        """Adds a taint, and waits until the stored history has caught up with it."""
        taint = self.add()
        site.wait_until(lambda: taint in _replay(self._rows(site)), f"{taint} to be stored")
        assert _replay(self._rows(site)) == set(self.taints.values())

    def assert_all_stored(self, site):
        site.wait_until(lambda: len(self._rows(site)) >= len(self.truth), "every edit to be stored")
        assert [_edit(row) for row in self._rows(site)] == list(self.truth)

    def assert_nothing_false_doubled_or_silently_missing(self, site):
        self.add_and_await(site)
        rows, gaps = self._rows(site), site.rows("gap")
        watched = {_edit(row): row["at"] for row in rows if row["after"] is None}
        assert len(set(map(_edit, rows))) == len(rows)
        assert list(watched) == [edit for edit in self.truth if edit in watched]
        for row in rows:
            if row["after"]:
                assert (row["after"], row["at"]) in [(gap["start"], gap["end"]) for gap in gaps]
                assert row["taint"] in {text for _, text, _ in self.truth}
        last_watched = datetime.min.replace(tzinfo=UTC)
        for position, (edit, asked_at) in enumerate(self.truth.items()):
            if edit in watched:
                last_watched = watched[edit]
                continue
            later = [watched[each] for each in list(self.truth)[position:] if each in watched]
            ends = [gap["end"] for gap in gaps if gap["start"] >= last_watched]
            assert any(asked_at <= end <= min(later, default=end) for end in ends), f"No gap covers {edit}"

    def _rows(self, site):
        return [row for row in site.rows("taintchange") if row["node"] == self.name]


def _edit(row):
    return row["change"], row["taint"], row["previous"]


def _replay(rows):
    """The taints that the changes leave. Each must follow from those before it."""
    taints = set()
    for change, text, previous in map(_edit, rows):
        assert (text in taints) == (change == "removed"), f"{change} {text} does not follow from {taints}"
        if previous:
            taints.remove(previous)
        taints ^= {text}
    return taints
