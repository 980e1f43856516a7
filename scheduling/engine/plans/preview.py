"""The answer for a plan, or for one of its steps."""

from collections.abc import Callable, Iterable
from typing import Self

from msgspec.structs import replace

from scheduling.engine.model.references import ObjectRef
from scheduling.engine.plans.effects import Effects
from scheduling.engine.plans.results import Remark, State
from scheduling.engine.plans.verdict import verdict
from scheduling.engine.simulation.outlook import ONE_POSSIBLE_END, TIGHT
from scheduling.engine.wording import listing

_MOST_UNCHECKED_SHOWN = 3
# The lists of an answer, by what names the namespace of an entry.
_KEYS = ("displaced", "unplaced", "returning", "preempting", "tight")
_BY_POD = ("evicted", "moves", "preempted", "unchecked", "held", "lost", "stuck")
_BY_SUBJECT = ("stranded", "unblocked", "daemonset_gaps", "hangs", "workloads", "let_in")
_BY_NAMESPACE = ("remarks", "commands", "findings")


class Preview(Effects):
    headline: str = ""
    state: State = "good"
    steps: list[Preview] = []  # of a whole plan; they have none of their own

    def concluded(self) -> Self:
        state, headline = verdict(self)
        return replace(self, state=state, headline=headline)

    def with_caveats(self, clauses: Iterable[str]) -> Self:
        """Such as that the snapshot is stale."""
        remarks = [*self.remarks, *(remark for remark in map(Remark, clauses) if remark not in self.remarks)]
        return replace(self, remarks=remarks).concluded()

    def within(self, may_see: Callable[[str], bool]) -> Self:
        """Without the names of other namespaces. That it hangs, or does harm there, is still said."""

        def is_visible(key: str) -> bool:
            return may_see(ObjectRef.parse(key).namespace)

        lists = {name: list(filter(is_visible, getattr(self, name))) for name in _KEYS}
        lists |= {name: [each for each in getattr(self, name) if is_visible(each.pod)] for name in _BY_POD}
        lists |= {name: [each for each in getattr(self, name) if is_visible(each.subject)] for name in _BY_SUBJECT}
        for name in _BY_NAMESPACE:
            lists[name] = [each for each in getattr(self, name) if not each.namespace or may_see(each.namespace)]
        narrowed = replace(self, **lists, steps=[step.within(may_see) for step in self.steps])
        narrowed.findings = [replace(each, pods=list(filter(is_visible, each.pods))) for each in narrowed.findings]
        narrowed = narrowed.concluded()
        if narrowed.state == "good" and self.state != "good":
            return narrowed.with_caveats(["not all is well in other namespaces"])
        return narrowed

    @property
    def is_harmful(self) -> bool:
        return bool(self.evicted) or self.state == "bad"

    def fails(self, fail_on: str) -> bool:
        """By --fail-on."""
        return {"evicted": self.is_harmful, "blocked": self.state == "bad", "unknown": self.state != "good"}.get(
            fail_on, False
        )

    @property
    def reservations(self) -> list[str]:
        """What the reader must know before relying on where the pods land."""
        pods_by_text: dict[str, list[str]] = {}
        for entry in self.unchecked:
            pods_by_text.setdefault(entry.text, []).append(entry.pod)
        sentences = [f"Not checked for {listing(pods, 2)}: {text}" for text, pods in pods_by_text.items()]
        del sentences[_MOST_UNCHECKED_SHOWN:]
        if self.tight:
            sentences.append(TIGHT)
        if self.displaced and self.is_one_possible_end:
            sentences.append(ONE_POSSIBLE_END)
        elif self.moves and self.nodes_may_differ:
            sentences.append("The scheduler may choose other nodes than these.")
        return sentences

    @property
    def destinations(self) -> dict[str, str]:
        """By displaced pod, in a few words."""
        words = dict.fromkeys(self.displaced, "restarts")
        words |= {move.pod: f"moves to {move.to}" for move in self.moves}
        words |= dict.fromkeys(self.returning, "lands back where it cannot stay")
        words |= dict.fromkeys(self.unplaced, "stays Pending")
        return words | {entry.pod: entry.text for entry in self.stuck}
