"""The cluster from one question to the next."""

import gc
import time
from pathlib import Path
from typing import NamedTuple

from dashboard.cli.asking import Asker
from dashboard.cli.reading import read_cluster
from dashboard.services.questions.base import Answer, Question
from dashboard.services.questions.vantage import Vantage
from scheduling.engine.errors import InputError
from scheduling.engine.model.cluster import Cluster
from scheduling.engine.wording import duration, listing, moment
from scheduling.sources.files.streams import blaming
from scheduling.sources.wire.template_digests import comparing_values

# A cluster that is listed this quickly is listed for every question.
QUICK_SECONDS = 1.0
# Any other is kept for so many times as long as its listing took.
_KEPT_FOR = 30
_LONGEST_KEPT_SECONDS = 600


class _Reading(NamedTuple):
    source: object
    cluster: Cluster
    began: float
    seconds: float

    @property
    def age(self) -> float:
        """By the wall clock, which also runs while a laptop sleeps."""
        return time.time() - self.began

    @property
    def is_worth_keeping(self) -> bool:
        return self.seconds > QUICK_SECONDS and self.age < min(self.seconds * _KEPT_FOR, _LONGEST_KEPT_SECONDS)


class KeptCluster:
    def __init__(self, asker: Asker) -> None:
        self._asker = asker
        self._reading: _Reading | None = None

    def forget(self) -> None:
        self._reading = None

    def answer[A: Answer](self, question: Question[A]) -> A:
        source, kept = self._source(), self._reading
        is_dump = bool(self._asker.paths)
        if kept and kept.source == source and is_dump:
            return question.answer(Vantage(kept.cluster, is_dump=True))
        if kept and kept.source == source and kept.is_worth_keeping:
            return _answer_with_age(question, kept)
        del kept
        # Its memory is needed for the next, and it must not stand in if that cannot be read.
        self.forget()
        self._reading = self._read(source)
        return question.answer(Vantage(self._reading.cluster, is_dump=is_dump))

    def in_words(self) -> str:
        """What the last answer came from."""
        assert self._reading
        facts = self._reading.cluster.facts
        if self._asker.paths:
            return f"As of a dump made at {moment(facts.made_at)}." if facts.made_at else "As of a dump of unknown age."
        unread = f" Not read, and so unchecked: {listing(facts.unknown, 10)}." if facts.unknown else ""
        return f"As of {moment(self._reading.began)}, from the context {self._reading.source}.{unread}"

    def _source(self) -> object:
        """It changes when a dump is written again, or another context becomes the current one."""
        if not self._asker.paths:
            return self._asker.target.required_context()
        with blaming("the dump"):
            files = [file for path in map(Path, self._asker.paths) for file in (path, *path.rglob("*"))]
            return {file: file.stat().st_mtime_ns for file in files if file.exists()}

    def _read(self, source: object) -> _Reading:
        gc.collect()
        began = time.time()
        try:
            with comparing_values():
                cluster = read_cluster(self._asker.paths, self._asker.target)
        finally:
            gc.enable()  # Reading stops the collector, as suits a command that is soon over.
        return _Reading(source, cluster, began, time.time() - began)


def _answer_with_age[A: Answer](question: Question[A], kept: _Reading) -> A:
    clause = f"the cluster was read {duration(kept.age)} ago (refresh=true reads it again)"
    try:
        return question.answer(Vantage(kept.cluster, is_dump=False, caveats=[clause]))
    except InputError as error:
        # What it lacks may have been made since.
        raise InputError(f"{error} But {clause}.") from error
