"""A diagnosis says each thing once, at the first place that has it."""

import re

from msgspec.structs import replace

from scheduling.engine.diagnosis.document import Diagnosis, Fix

_BETWEEN_SENTENCES = re.compile(r"(?<=\.) (?=[A-Z])")


class Said:
    """The sentences so far."""

    def __init__(self) -> None:
        self._sentences: set[str] = set()

    def rest_of(self, text: str) -> str:
        """The text's new sentences, which then count as said."""
        new = [
            sentence for sentence in dict.fromkeys(_BETWEEN_SENTENCES.split(text)) if sentence not in self._sentences
        ]
        self._sentences.update(new)
        return " ".join(new)

    def rest_of_notes(self, notes: list[str]) -> list[str]:
        return [rest for note in notes if (rest := self.rest_of(note))]

    def new_in(self, fix: Fix) -> Fix | None:
        """None for advice that has all been given."""
        text = self.rest_of(fix.text)
        if not (text or fix.commands):
            return None
        return replace(fix, text=text or fix.text, notes=self.rest_of_notes(fix.notes))


def without_repeats(diagnosis: Diagnosis) -> Diagnosis:
    """For a finished diagnosis, whose fixes and notes come from several places."""
    said = Said()
    if diagnosis.cause:
        said.rest_of(diagnosis.cause.text)
    fixes = [new for fix in diagnosis.fixes if (new := said.new_in(fix))]
    return replace(diagnosis, fixes=fixes, notes=said.rest_of_notes(diagnosis.notes))
