"""What changed, and whom it hurt."""

from msgspec.structs import astuple

from dashboard.services.json_shapes import History
from dashboard.services.questions.base import Answer, Question
from scheduling.engine.errors import InputError
lazy from dashboard.services.chronicle import workload_named
lazy from dashboard.services.histories import HistoryLists
lazy from dashboard.services.questions.stored_vantage import StoredVantage
lazy from dashboard.services.questions.vantage import Vantage
lazy from dashboard.services.times import end_of, time_of
lazy from scheduling.store.history import queries

_MOST_ROWS_SENT = 100_000


class HistoryAnswer(Answer, kw_only=True):
    cluster: str
    workload: str  # the key of the one that was asked for
    history: History
    is_filtered: bool
    begins_at: float | None  # where more was asked for than there is


class HistoryQuestion(Question[HistoryAnswer], kw_only=True):
    verb = "history"
    answer_type = HistoryAnswer

    node: str = ""
    pool: str = ""
    key: str = ""
    workload: str = ""
    since: str = ""
    until: str = ""

    @property
    def needs_the_store(self) -> bool:
        return True

    def answer(self, vantage: Vantage) -> HistoryAnswer:
        assert isinstance(vantage, StoredVantage)
        # Postgres cannot compare with a NUL, and no name has one.
        if "\0" in self.node + self.pool + self.key + self.workload:
            raise InputError("A name cannot have a NUL character in it.")
        stored, scope = vantage.scoped.stored, vantage.scoped.scope
        filters = queries.Filters(self.node, self.pool, self.key, since=time_of(self.since), until=end_of(self.until))
        stretch = slice(_MOST_ROWS_SENT + 1 if vantage.is_shared else None)
        workload = workload_named(stored, scope, self.workload)
        history = HistoryLists(stored, scope, filters, workload, stretch).history()
        if vantage.is_shared and _longest_list(history) > _MOST_ROWS_SENT:
            raise InputError(f"A server sends at most {_MOST_ROWS_SENT:,} changes at once: ask for fewer with --since.")
        began = queries.began(stored)
        return HistoryAnswer(
            cluster=stored.name,
            workload=workload,
            history=history,
            is_filtered=bool(self.workload) or filters != queries.EVERYTHING,
            begins_at=began.timestamp() if began and filters.since and filters.since < began else None,
            scope=vantage.scope_words(""),
        )


def _longest_list(history: History) -> int:
    return max(len(value) for value in astuple(history) if isinstance(value, list))
