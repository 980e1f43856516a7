"""What every question and every answer has."""

from typing import ClassVar, Self

from msgspec import Struct

from dashboard.services.json_shapes import Freshness
lazy from dashboard.services.questions.vantage import Vantage


class Origin(Struct):
    """The stored snapshot that an answer comes from."""

    snapshot: Freshness
    age: str  # as a sentence
    page: str = ""  # its address, where a server was asked


class Answer(Struct, kw_only=True):
    caveats: list[str] = []  # a clause for each thing that it does not cover
    scope: str = ""  # words for a sentence that would be untrue of the whole cluster
    remarks: list[str] = []  # for stderr
    origin: Origin | None = None


class Question[A: Answer](Struct, kw_only=True, forbid_unknown_fields=True):
    verb: ClassVar[str]  # the end of its address
    answer_type: ClassVar[type[Answer]]

    namespace: str = ""  # the only one to report
    usual_namespace: str = ""  # where a name is looked for first
    at: str = ""  # a stored snapshot's time, as it was typed

    @property
    def needs_the_store(self) -> bool:
        return bool(self.at)

    def answer(self, vantage: Vantage) -> A:
        raise NotImplementedError

    def as_sent(self) -> Self:
        """Without what a server must not get."""
        return self

    def reports(self, namespace: str) -> bool:
        return self.namespace in ("", namespace)
